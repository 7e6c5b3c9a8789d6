; RUN: llc -mcpu=gfx1200 -mattr=-real-true16 -O3 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr double, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load double, ptr addrspace(1) %v1.in.p
  %v2 = fcmp uge double %v1, -2.0
  %v3 = select i1 %v2, double %v1, double -2.0
  %v4.out.p = getelementptr double, ptr addrspace(1) %v4.out, i32 %tid
  store double %v3, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
