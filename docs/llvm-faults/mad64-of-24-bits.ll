; RUN: llc -mcpu=gfx1201 -mattr=+wavefrontsize64,-real-true16 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.in, ptr addrspace(1) noalias %v7.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <2 x i64>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <2 x i64>, ptr addrspace(1) %v1.in.p
  %v2 = lshr <2 x i64> %v1, splat (i64 40)
  %v3.in.p = getelementptr <2 x i32>, ptr addrspace(1) %v3.in, i32 %tid
  %v3 = load <2 x i32>, ptr addrspace(1) %v3.in.p
  %v3.low = trunc <2 x i32> %v3 to <2 x i24>
  %v4 = zext <2 x i24> %v3.low to <2 x i64>
  %v5 = mul <2 x i64> %v2, %v4
  %v6 = add <2 x i64> %v5, splat (i64 -16777216)
  %v7.out.p = getelementptr <2 x i64>, ptr addrspace(1) %v7.out, i32 %tid
  store <2 x i64> %v6, ptr addrspace(1) %v7.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="18,18" }

!0 = !{i32 18, i32 1, i32 1}
