; RUN: llc -mcpu=gfx1151 -mattr=-real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(<2 x i32> %v1, ptr addrspace(1) noalias %v5.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = and <2 x i32> %v1, splat (i32 16777215)
  %v3 = lshr <2 x i32> %v1, splat (i32 8)
  %v4.d = or <2 x i32> %v3, splat (i32 1)
  %v4 = urem <2 x i32> %v2, %v4.d
  %v5.out.p = getelementptr <2 x i32>, ptr addrspace(1) %v5.out, i32 %tid
  store <2 x i32> %v4, ptr addrspace(1) %v5.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
