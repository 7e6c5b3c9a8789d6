; RUN: llc -mcpu=gfx1201 -mattr=+wavefrontsize64,+real-true16 -O0 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v2.in, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <4 x i8>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <4 x i8>, ptr addrspace(1) %v1.in.p
  %v2.in.p = getelementptr <4 x i8>, ptr addrspace(1) %v2.in, i32 %tid
  %v2 = load <4 x i8>, ptr addrspace(1) %v2.in.p
  %v3.n = ashr <4 x i8> %v1, splat (i8 1)
  %v3.m = ashr <4 x i8> %v2, splat (i8 1)
  %v3.d = or <4 x i8> %v3.m, splat (i8 1)
  %v3 = sdiv <4 x i8> %v3.n, %v3.d
  %v4.out.p = getelementptr <4 x i8>, ptr addrspace(1) %v4.out, i32 %tid
  store <4 x i8> %v3, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
