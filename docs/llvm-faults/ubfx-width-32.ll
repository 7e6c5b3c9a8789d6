; RUN: llc -mcpu=gfx1100 -mattr=-real-true16 -O1 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v5.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i64, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i64, ptr addrspace(1) %v1.in.p
  %v2 = zext i32 -2147483648 to i64
  %v3 = mul i64 %v1, %v2
  %v4 = lshr i64 %v3, 32
  %v5.out.p = getelementptr i64, ptr addrspace(1) %v5.out, i32 %tid
  store i64 %v4, ptr addrspace(1) %v5.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
