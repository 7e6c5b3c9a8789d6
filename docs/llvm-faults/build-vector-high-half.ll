; RUN: llc -mcpu=gfx1201 -mattr=+real-true16 -O3 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <4 x half>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <4 x half>, ptr addrspace(1) %v1.in.p
  %v2 = call <4 x half> @llvm.fabs.v4f16(<4 x half> %v1)
  %v3 = shufflevector <4 x half> %v2, <4 x half> <half -0.5, half 0xFFF0000000000000, half -0.0, half 0.375>, <4 x i32> <i32 5, i32 3, i32 4, i32 0>
  %v4.out.p = getelementptr <4 x half>, ptr addrspace(1) %v4.out, i32 %tid
  store <4 x half> %v3, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="31,31" }

!0 = !{i32 31, i32 1, i32 1}
