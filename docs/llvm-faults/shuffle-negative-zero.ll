; RUN: llc -mcpu=gfx950 -O3 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <2 x half>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <2 x half>, ptr addrspace(1) %v1.in.p
  %v2 = shufflevector <2 x half> %v1, <2 x half> <half -0.0, half -1.0>, <2 x i32> <i32 0, i32 2>
  %v3.out.p = getelementptr <2 x half>, ptr addrspace(1) %v3.out, i32 %tid
  store <2 x half> %v2, ptr addrspace(1) %v3.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
