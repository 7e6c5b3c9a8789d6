; RUN: llc -mcpu=gfx1100 -mattr=+real-true16 -O3 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i64, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i64, ptr addrspace(1) %v1.in.p
  %v1.low = trunc i64 %v1 to i49
  %v2 = ashr i49 %v1.low, 16
  %v3 = zext i49 %v2 to i64
  %v3.out.p = getelementptr i64, ptr addrspace(1) %v3.out, i32 %tid
  store i64 %v3, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
