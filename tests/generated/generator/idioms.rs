//! The shapes that the optional passes look for, and shapes that only resemble them.

use super::control::CHANGES_EXEC;
use super::values::{Bank, Wanted, Width};
use super::{Generator, THREAD_BYTES};

impl Generator<'_> {
    /// A sum of products of bytes or nibbles. Now and then one factor has the wrong place or sign.
    pub(super) fn dot_product(&mut self) {
        let wanted = Wanted { bank: Some(Bank::Vector), ..Wanted::any(Width::Dword) };
        let factors = [(); 2].map(|()| (self.choose(wanted).name, self.choices.one_in(2)));
        let (width, is_masked) = (self.choices.pick(&[8, 8, 4]), self.choices.one_in(3));
        let (count, first) = (32 / width, self.choices.below(8));
        let mut sum = self.choose(Wanted::any(Width::Dword)).name;
        for term in 0..self.choices.pick(&[count, count, count - 1, count + 1, 2 * count]) {
            let offset = (first + term) % count * width;
            let [a, b] = factors.each_ref().map(|(name, is_signed)| self.element(name, offset, width, *is_signed));
            sum = self.accumulate(&sum, &a, &b, is_masked);
            if self.choices.one_in(16) {
                self.emit_divergent(&format!("{{=v32}} = COPY [{sum}|{a}]"));
            }
        }
        self.emit_divergent(&format!("{{=v32}} = COPY {sum}"));
    }

    fn element(&mut self, source: &str, mut offset: usize, mut width: usize, mut is_signed: bool) -> String {
        match self.choices.below(48) {
            45 => offset = (offset + 4) % 32,
            46 => width += 1,
            47 => is_signed = !is_signed,
            _ => {}
        }
        let instruction = match (is_signed, offset) {
            (true, _) if offset + width == 32 => format!("V_ASHRREV_I32_e64 {offset}, {source}"),
            (false, _) if offset + width == 32 => format!("V_LSHRREV_B32_e64 {offset}, {source}"),
            (false, 0) => format!("V_AND_B32_e64 {}, {source}", (1 << width) - 1),
            (true, _) => format!("V_BFE_I32_e64 {source}, {offset}, {width}"),
            (false, _) => format!("V_BFE_U32_e64 {source}, {offset}, {width}"),
        };
        self.temporary("vgpr_32", &instruction)
    }

    fn accumulate(&mut self, sum: &str, a: &str, b: &str, is_masked: bool) -> String {
        // The unsigned multiplier reads a negative factor as 24 bits, which no dot product does.
        let ty = if self.choices.one_in(12) { "U32_U24" } else { "I32_I24" };
        if !is_masked && self.choices.one_in(3) {
            return self.temporary("vgpr_32", &format!("V_MAD_{ty}_e64 {a}, {b}, {sum}, 0"));
        }
        let multiply = format!("[V_MUL_{ty}_e64 {a}, {b}, 0|V_MUL_{ty}_e64 {b}, {a}, 0|V_MUL_LO_U32_e64 {a}, {b}]");
        let mut product = self.temporary("vgpr_32", &multiply);
        if is_masked {
            let other = u8::from(self.choices.one_in(12));
            let select = format!("V_CNDMASK_B32_e64 [0, {other}, 0, {product}|0, {product}, 0, {other}], {{mask}}");
            product = self.temporary("vgpr_32", &select);
        }
        let add = match self.choices.below(16) {
            0..9 => format!("V_ADD_U32_e64 [{sum}, {product}|{product}, {sum}], 0"),
            9..14 => format!("V_ADD3_U32_e64 {sum}, {product}, {{v32}}"),
            14 => format!("V_ADD_U32_e64 {sum}, {product}, 1"),
            _ => format!("V_SUB_U32_e64 {sum}, {product}, 0"),
        };
        self.temporary("vgpr_32", &add)
    }

    /// A load under a branch. An access before it may cover its bytes, or miss them.
    pub(super) fn guarded_load(&mut self) {
        let base = self.choices.pick(&["%in", "%out"]);
        let offset = 8 * self.choices.below(THREAD_BYTES as usize / 8);
        self.emit_divergent(&format!(
            "[|{{=v32}} = GLOBAL_LOAD_DWORD_SADDR {base}, %own, {offset}, 0 :: (load (s32), addrspace 1)\
              |{{=v32}} = GLOBAL_LOAD_UBYTE_SADDR {base}, %own, {offset}, 0 :: (load (s8), addrspace 1)\
              |GLOBAL_STORE_DWORD_SADDR %own, {{v32}}, %out, {offset}, 0 :: (store (s32), addrspace 1)]"
        ));
        let (fallback, before) = (self.choose(Wanted::any(Width::Dword)).name, self.here());
        let [inside, end] = self.new_blocks();
        let saved = self.narrow_exec("SI_IF {mask}", inside, end);
        let load =
            format!("GLOBAL_LOAD_DWORD_SADDR {base}, %own, {offset}, 0 :: ([|||volatile ]load (s32), addrspace 1)");
        let loaded = self.temporary("vgpr_32", &load);
        self.jump(end, end);
        self.emit_divergent(&format!(
            "{{=v32}} = PHI {fallback}, %bb.{before}, {loaded}, %bb.{inside}
             SI_END_CF {saved}, {CHANGES_EXEC}"
        ));
    }

    /// Arithmetic on the thread's index over a power of two, which is uniform only if that is a whole wave.
    pub(super) fn wave_index(&mut self) {
        let index = self.temporary(
            "vgpr_32",
            "[COPY %tid|COPY %tid|V_AND_B32_e64 1023, %tid|V_ADD_U32_e64 64, %tid, 0|V_ADD_U32_e64 16, %tid, 0\
              |V_ADD_U32_e64 {x32}, %tid, 0|V_LSHLREV_B32_e64 1, %tid|V_XOR_B32_e64 31, %tid|V_SUB_U32_e64 64, %tid, 0]",
        );
        self.emit_divergent(&format!(
            "%#w:vgpr_32 = [V_LSHRREV_B32_e64 5, {index}|V_LSHRREV_B32_e64 6, {index}|V_LSHRREV_B32_e64 4, {index}\
                            |V_AND_B32_e64 -32, {index}|V_BFE_U32_e64 {index}, 5, 5]
             %#p:vgpr_32 = V_MUL_LO_U32_e64 %#w, [%b.sub0|{{x32}}]
             %#e:vgpr_32 = [V_BFE_I32_e64 %#p, 0, 16|V_AND_B32_e64 65535, %#p|V_CVT_F32_U32_e32 %#p]
             %#x:vgpr_32 = V_XOR_B32_e64 %#e, %a.sub1
             {{=v32}} = V_MUL_LO_U32_e64 %#x, %#x"
        ));
    }
}
