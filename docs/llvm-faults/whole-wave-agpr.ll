; RUN: llc -mcpu=gfx942 -O0 -o - %s

target triple = "amdgcn-amd-amdhsa"

define internal double @v5(double %a0, double %a1, i32 %a2) noinline {
entry:
  %v4.last = and i32 %a2, 3
  br label %v4.loop
v4.loop:
  %v4.trip = phi i32 [ 0, %entry ], [ %v4.next, %v4.loop ]
  %v4 = phi double [ %a1, %entry ], [ %a0, %v4.loop ]
  %v4.next = add i32 %v4.trip, 1
  %v4.more = icmp ult i32 %v4.trip, %v4.last
  br i1 %v4.more, label %v4.loop, label %v4.exit
v4.exit:
  ret double %a0
}

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v2.in, ptr addrspace(1) noalias %v3.in, ptr addrspace(1) noalias %v6.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i32, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i32, ptr addrspace(1) %v1.in.p
  %v2.in.p = getelementptr double, ptr addrspace(1) %v2.in, i32 %tid
  %v2 = load double, ptr addrspace(1) %v2.in.p
  %v3.in.p = getelementptr double, ptr addrspace(1) %v3.in, i32 %tid
  %v3 = load double, ptr addrspace(1) %v3.in.p
  %v5 = call double @v5(double %v3, double %v2, i32 %v1)
  %v6.out.p = getelementptr double, ptr addrspace(1) %v6.out, i32 %tid
  store double %v5, ptr addrspace(1) %v6.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="4,4" }

!0 = !{i32 4, i32 1, i32 1}
