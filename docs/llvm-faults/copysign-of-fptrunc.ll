; RUN: llc -mcpu=gfx1100 -mattr=-real-true16 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(<2 x half> %v1, ptr addrspace(1) noalias %v2.in, ptr addrspace(1) noalias %v5.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v2.in.p = getelementptr <2 x double>, ptr addrspace(1) %v2.in, i32 %tid
  %v2 = load <2 x double>, ptr addrspace(1) %v2.in.p
  %v3 = fptrunc <2 x double> %v2 to <2 x half>
  %v4 = call <2 x half> @llvm.copysign.v2f16(<2 x half> %v1, <2 x half> %v3)
  %v5.out.p = getelementptr <2 x half>, ptr addrspace(1) %v5.out, i32 %tid
  store <2 x half> %v4, ptr addrspace(1) %v5.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
