; RUN: llc -mcpu=gfx950 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v2.in, ptr addrspace(1) noalias %v8.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i32, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i32, ptr addrspace(1) %v1.in.p
  %v2.in.p = getelementptr i32, ptr addrspace(1) %v2.in, i32 %tid
  %v2 = load i32, ptr addrspace(1) %v2.in.p
  %v3 = and i32 %v1, %v2
  %v4 = xor i32 %v3, -1
  %v5 = xor i32 %v2, %v3
  %v6 = xor i32 %v1, %v4
  %v7 = or i32 %v6, %v5
  %v8.out.p = getelementptr i32, ptr addrspace(1) %v8.out, i32 %tid
  store i32 %v7, ptr addrspace(1) %v8.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
