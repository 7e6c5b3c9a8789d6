; RUN: llc -mcpu=gfx1100 -mattr=-real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(i16 %v1, i16 %v2, i32 %v3, i16 %v8, i32 %v10, ptr addrspace(1) noalias %v14.out) #0 !reqd_work_group_size !0 {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.low = trunc i16 %v1 to i15
  %v2.low = trunc i16 %v2 to i15
  %v4 = zext i15 %v1.low to i32
  %v5 = zext i15 %v2.low to i32
  %v6 = mul i32 %v4, %v5
  %v7 = add i32 %v6, %v3
  %v8.low = trunc i16 %v8 to i15
  %v9 = zext i15 %v8.low to i32
  %v11 = and i32 %v10, 32767
  %v12 = mul i32 %v9, %v11
  %v13 = add i32 %v12, %v7
  %v14.out.p = getelementptr i32, ptr addrspace(1) %v14.out, i32 %tid
  store i32 %v13, ptr addrspace(1) %v14.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
