; RUN: llc -mcpu=gfx1201 -mattr=+real-true16 -O2 -o - %s

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias %v1.in, ptr addrspace(1) noalias %v3.in, ptr addrspace(1) noalias %v6.out) #0 !reqd_work_group_size !0 {
entry:
  %v4.buffer = alloca [8 x bfloat], addrspace(5)
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  %v1.in.p = getelementptr i32, ptr addrspace(1) %v1.in, i32 %tid
  %v1 = load i32, ptr addrspace(1) %v1.in.p
  %v2 = xor i32 %v1, %v1
  %v3.in.p = getelementptr bfloat, ptr addrspace(1) %v3.in, i32 %tid
  %v3 = load bfloat, ptr addrspace(1) %v3.in.p
  store [8 x bfloat] [bfloat 255.0, bfloat 0.0, bfloat -2.0, bfloat 1.0, bfloat 2.0, bfloat 0.0, bfloat 0xR27BE, bfloat 1.0], ptr addrspace(5) %v4.buffer
  %v4.i = and i32 %v1, 7
  %v4.p = getelementptr bfloat, ptr addrspace(5) %v4.buffer, i32 %v4.i
  store bfloat %v3, ptr addrspace(5) %v4.p
  %v4.j = and i32 %v2, 7
  %v4.q = getelementptr bfloat, ptr addrspace(5) %v4.buffer, i32 %v4.j
  %v4 = load bfloat, ptr addrspace(5) %v4.q
  %v5 = call bfloat @llvm.roundeven.bf16(bfloat %v4)
  %v6.out.p = getelementptr bfloat, ptr addrspace(1) %v6.out, i32 %tid
  store bfloat %v5, ptr addrspace(1) %v6.out.p
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }

!0 = !{i32 64, i32 1, i32 1}
