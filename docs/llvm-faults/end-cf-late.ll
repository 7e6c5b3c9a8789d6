; RUN: llc -mcpu=gfx1100 -mattr=+wavefrontsize64,-real-true16 -O0 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define internal <3 x i16> @v5(<3 x i16> %a0, i32 %a1) noinline {
entry:
  %v3.last = and i32 %a1, 3
  br label %v3.loop
v3.loop:
  %v3.trip = phi i32 [ 0, %entry ], [ %v3.next, %v3.loop ]
  %v3 = phi <3 x i16> [ %a0, %entry ], [ %v4, %v3.loop ]
  %v4 = add <3 x i16> %v3, %v3
  %v3.next = add i32 %v3.trip, 1
  %v3.more = icmp ult i32 %v3.trip, %v3.last
  br i1 %v3.more, label %v3.loop, label %v3.exit
v3.exit:
  ret <3 x i16> %v4
}

define amdgpu_kernel void @k(i32 %v1, <3 x i16> %v2, ptr addrspace(1) noalias %v6.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v5 = call <3 x i16> @v5(<3 x i16> %v2, i32 %v1)
  %v6.out.p = getelementptr <3 x i16>, ptr addrspace(1) %v6.out, i32 %tid
  store <3 x i16> %v5, ptr addrspace(1) %v6.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
