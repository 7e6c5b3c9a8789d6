; RUN: llc -mcpu=gfx1100 -mattr=+wavefrontsize64,-real-true16 -O1 -global-isel -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, <4 x half> %v2, ptr addrspace(1) noalias %v4.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i8, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i8, ptr addrspace(1) %v1.in.p
  %v1.low = trunc i8 %v1 to i1
  br i1 %v1.low, label %v3.then, label %v3.join
v3.then:
  br label %v3.join
v3.join:
  %v3 = phi <4 x half> [ %v2, %v3.then ], [ splat (half -1.0), %entry ]
  %v4.out.p = getelementptr <4 x half>, ptr addrspace(1) %v4.out, i32 %tid
  store <4 x half> %v3, ptr addrspace(1) %v4.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
