; RUN: llc -mcpu=gfx1100 -mattr=+wavefrontsize64,+real-true16 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i32, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i32, ptr addrspace(1) %v1.in.p
  %v2 = uitofp i32 %v1 to bfloat
  %v3.out.p = getelementptr bfloat, ptr addrspace(1) %v3.out, i32 %tid
  store bfloat %v2, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
