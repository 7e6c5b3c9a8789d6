; RUN: llc -mcpu=gfx1201 -mattr=-real-true16 -O2 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(<4 x i64> %v1, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.low = trunc <4 x i64> %v1 to <4 x i62>
  %v2 = shl <4 x i62> %v1.low, splat (i62 46)
  %v3 = ashr <4 x i62> %v2, splat (i62 46)
  %v4 = zext <4 x i62> %v3 to <4 x i64>
  %v4.out.p = getelementptr <4 x i64>, ptr addrspace(1) %v4.out, i32 %tid
  store <4 x i64> %v4, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="28,28" }

!0 = !{i32 28, i32 1, i32 1}
