; RUN: llc -mcpu=gfx1200 -mattr=+real-true16 -O1 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(i32 %v1, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = call i32 @llvm.amdgcn.sbfe.i32(i32 %v1, i32 -256, i32 %v1)
  %v3.out.p = getelementptr i32, ptr addrspace(1) %v3.out, i32 %tid
  store i32 %v2, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
