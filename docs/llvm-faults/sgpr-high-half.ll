; RUN: llc -mcpu=gfx1100 -mattr=+real-true16 -O3 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(<3 x i16> %v1, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = ashr <3 x i16> %v1, splat (i16 8)
  %v3.out.p = getelementptr <3 x i16>, ptr addrspace(1) %v3.out, i32 %tid
  store <3 x i16> %v2, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
