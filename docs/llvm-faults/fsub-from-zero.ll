; RUN: llc -mcpu=gfx1200 -mattr=-real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.in, ptr addrspace(1) noalias %v5.in, ptr addrspace(1) noalias %v7.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr float, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load float, ptr addrspace(1) %v1.in.p
  %v2 = fsub float 0.0, %v1
  %v3.in.p = getelementptr half, ptr addrspace(1) %v3.in, i32 %tid
  %v3 = load half, ptr addrspace(1) %v3.in.p
  %v4 = fpext half %v3 to float
  %v5.in.p = getelementptr float, ptr addrspace(1) %v5.in, i32 %tid
  %v5 = load float, ptr addrspace(1) %v5.in.p
  %v6 = call float @llvm.fma.f32(float %v2, float %v4, float %v5)
  %v7.out.p = getelementptr float, ptr addrspace(1) %v7.out, i32 %tid
  store float %v6, ptr addrspace(1) %v7.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
