; RUN: llc -mcpu=gfx1100 -mattr=+wavefrontsize64,+real-true16 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define internal <2 x i42> @v2(<2 x i42> %a0) noinline {
entry:
  ret <2 x i42> %a0
}

define amdgpu_kernel void @k(<2 x i64> %v1, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.low = trunc <2 x i64> %v1 to <2 x i42>
  %v2 = call <2 x i42> @v2(<2 x i42> %v1.low)
  %v3 = zext <2 x i42> %v2 to <2 x i64>
  %v3.out.p = getelementptr <2 x i64>, ptr addrspace(1) %v3.out, i32 %tid
  store <2 x i64> %v3, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="59,59" }

!0 = !{i32 59, i32 1, i32 1}
