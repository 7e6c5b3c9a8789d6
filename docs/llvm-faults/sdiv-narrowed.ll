; RUN: llc -mcpu=gfx1100 -mattr=+wavefrontsize64,+real-true16 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(<2 x i16> %v1, <2 x i16> %v2, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v3.n = ashr <2 x i16> %v1, splat (i16 8)
  %v3.m = ashr <2 x i16> %v2, splat (i16 8)
  %v3.d = or <2 x i16> %v3.m, splat (i16 1)
  %v3 = sdiv <2 x i16> %v3.n, %v3.d
  %v4.out.p = getelementptr <2 x i16>, ptr addrspace(1) %v4.out, i32 %tid
  store <2 x i16> %v3, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="35,35" }

!0 = !{i32 35, i32 1, i32 1}
