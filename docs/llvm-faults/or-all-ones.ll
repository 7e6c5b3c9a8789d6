; RUN: llc -mcpu=gfx1200 -mattr=+wavefrontsize64,-real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <2 x i32>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <2 x i32>, ptr addrspace(1) %v1.in.p
  %v2 = or <2 x i32> %v1, <i32 -1, i32 -256>
  %v3.out.p = getelementptr <2 x i32>, ptr addrspace(1) %v3.out, i32 %tid
  store <2 x i32> %v2, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="42,42" }

!0 = !{i32 42, i32 1, i32 1}
