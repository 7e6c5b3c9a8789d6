; RUN: llc -mcpu=gfx1100 -mattr=-real-true16 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <2 x float>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <2 x float>, ptr addrspace(1) %v1.in.p
  %v2 = call <2 x float> @llvm.maxnum.v2f32(<2 x float> %v1, <2 x float> splat (float 0.0))
  %v3 = call <2 x float> @llvm.minnum.v2f32(<2 x float> %v2, <2 x float> splat (float -0.0))
  %v4.out.p = getelementptr <2 x float>, ptr addrspace(1) %v4.out, i32 %tid
  store <2 x float> %v3, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="48,48" }

!0 = !{i32 48, i32 1, i32 1}
