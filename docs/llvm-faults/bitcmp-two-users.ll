; RUN: llc -mcpu=gfx1201 -mattr=+wavefrontsize64,-real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(i32 %v1, ptr addrspace(1) noalias %v2.in, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v2.in.p = getelementptr i64, ptr addrspace(1) %v2.in, i32 %tid
  %v2 = load i64, ptr addrspace(1) %v2.in.p
  %v2.low = trunc i64 %v2 to i40
  %v3.at = urem i32 %v1, 2
  %v3 = insertelement <2 x i40> splat (i40 -1), i40 %v2.low, i32 %v3.at
  %v4 = zext <2 x i40> %v3 to <2 x i64>
  %v4.out.p = getelementptr <2 x i64>, ptr addrspace(1) %v4.out, i32 %tid
  store <2 x i64> %v4, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="3,3" }

!0 = !{i32 3, i32 1, i32 1}
