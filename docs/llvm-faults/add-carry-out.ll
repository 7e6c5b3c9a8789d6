; RUN: llc -mcpu=gfx1100 -mattr=-real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, <2 x i64> %v2, ptr addrspace(1) noalias %v5.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr <2 x i64>, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load <2 x i64>, ptr addrspace(1) %v1.in.p
  %v3 = mul <2 x i64> %v2, %v1
  %v4 = call <2 x i64> @llvm.uadd.sat.v2i64(<2 x i64> %v3, <2 x i64> <i64 7, i64 255>)
  %v5.out.p = getelementptr <2 x i64>, ptr addrspace(1) %v5.out, i32 %tid
  store <2 x i64> %v4, ptr addrspace(1) %v5.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
