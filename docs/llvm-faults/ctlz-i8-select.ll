; RUN: llc -mcpu=gfx950 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v5.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i8, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i8, ptr addrspace(1) %v1.in.p
  %v2 = call i8 @llvm.ctlz.i8(i8 %v1, i1 false)
  %v3 = icmp eq i8 %v1, 0
  %v4 = select i1 %v3, i8 -1, i8 %v2
  %v5.out.p = getelementptr i8, ptr addrspace(1) %v5.out, i32 %tid
  store i8 %v4, ptr addrspace(1) %v5.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
