//! Memory, with definedness per bit. Each page is created when it is first touched.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::address::{Address, PAGE_BYTES, Space};
use super::state::Region;
use crate::semantics::{BitVector, Word, low_bits};

/// A page of memory. Each `u64` mask has one bit for each byte.
#[derive(Clone)]
pub(crate) struct Page {
    /// With spare bytes at the end, so that a whole word can be read from any index.
    bits: [u8; PAGE_BYTES as usize + 7],
    known: [u8; PAGE_BYTES as usize + 7],
    mapped: u64,
    /// The bytes that are inputs of the run. A state file must list them, because the launch does not provide them.
    pub inputs: u64,
    pub touched: u64,
    pub written: u64,
    /// One bit for each wave that has touched the page.
    waves: u32,
}

impl Page {
    pub(super) const UNMAPPED: Self =
        Self { bits: [0; _], known: [0; _], mapped: 0, inputs: 0, touched: 0, written: 0, waves: 0 };

    pub fn byte(&self, index: usize) -> Word {
        Word::new(self.bits[index].into(), self.known[index].into())
    }

    /// Whether several waves touched the page and one wrote to it, so that they could have raced.
    pub fn is_contended(&self) -> bool {
        self.written != 0 && self.waves.count_ones() > 1
    }

    /// The bytes that the run wrote to this page, which begins at `start`, and that outlast it. That leaves out its own
    /// stack, and the variables of a kernel's IR that another version has somewhere else.
    pub fn lasting(&self, start: Address) -> u64 {
        let is_own = matches!(start.space, Space::Private(_)) || start.is_in_unplaced_variable();
        if is_own { self.written & self.inputs } else { self.written }
    }

    fn set(&mut self, index: usize, byte: Word) {
        (self.bits[index], self.known[index]) = (byte.bits as u8, byte.known as u8);
    }

    /// The eight bytes from `index` on.
    fn word(&self, index: usize) -> Word {
        let eight = |bytes: &[u8]| u64::from_le_bytes(*bytes[index..].first_chunk().expect("there are spare bytes"));
        Word { bits: eight(&self.bits), known: eight(&self.known) }
    }

    fn set_word(&mut self, index: usize, word: Word) {
        self.bits[index..index + 8].copy_from_slice(&word.bits.to_le_bytes());
        self.known[index..index + 8].copy_from_slice(&word.known.to_le_bytes());
    }

    /// Notes that `wave` touches the bytes of `mask`. Returns `None` if one of them is not mapped.
    #[inline]
    fn touch(&mut self, mask: u64, wave: u32) -> Option<&mut Self> {
        (self.mapped & mask == mask).then(|| {
            self.touched |= mask;
            self.waves |= 1 << wave;
            self
        })
    }

    #[inline]
    fn write(&mut self, index: usize, bytes: u32, word: Word) {
        self.set_word(index, self.word(index).with_field(0, 8 * bytes, word));
        self.written |= byte_mask(index, bytes);
    }

    /// Maps those of the `len` bytes from `start` that lie in this page, which begins at `page`.
    pub(super) fn map(&mut self, page: u64, start: u64, len: u64, is_input: bool, byte: impl Fn(u64) -> Word) {
        let first = start.saturating_sub(page).min(PAGE_BYTES);
        let end = (u128::from(start) + u128::from(len)).saturating_sub(page.into()).min(PAGE_BYTES.into()) as u64;
        (first..end).for_each(|index| self.set(index as usize, byte(page + index - start)));
        let mask = low_bits(end as u32) & !low_bits(first as u32);
        self.mapped |= mask;
        self.inputs = if is_input { self.inputs | mask } else { self.inputs & !mask };
    }

    /// Unmaps those of `bytes` that lie in this page, which begins at `page`.
    pub(super) fn unmap(&mut self, page: u64, bytes: &Range<u64>) {
        let below = |address: u64| low_bits(address.saturating_sub(page).min(PAGE_BYTES) as u32);
        self.mapped &= !below(bytes.end) | below(bytes.start);
    }

    /// Maps every unmapped byte as an input. `dword` gives the contents at an offset within the page.
    pub(super) fn map_rest(&mut self, dword: impl Fn(u64) -> u32) {
        for index in (0..PAGE_BYTES as usize).step_by(4) {
            let missing = !self.mapped >> index & 0xf;
            if missing != 0 {
                let mask = (0..4).map(|byte| (missing >> byte & 1) * (0xff << (8 * byte))).sum();
                self.set_word(index, self.word(index).with_bits(mask, Word::defined(dword(index as u64).into())));
            }
        }
        (self.inputs, self.mapped) = (self.inputs | !self.mapped, u64::MAX);
    }

    /// `regions` are in order, and do not overlap.
    pub(super) fn map_regions(&mut self, page: Address, regions: &[&Region], is_input: bool) {
        let last = page.plus(PAGE_BYTES - 1);
        let candidates = regions[..regions.partition_point(|region| region.start <= last)].iter().rev();
        for region in candidates.take_while(|region| region.last() >= page) {
            let byte = |at: u64| region.bytes[at as usize].map_or(Word::UNDEFINED, |byte| Word::defined(byte.into()));
            self.map(page.offset, region.start.offset, region.bytes.len() as u64, is_input, byte);
        }
    }
}

/// The source of each page's initial contents.
pub(super) trait Backing {
    fn page(&self, start: Address) -> Page;
}

/// A direct-mapped cache of positions in [`Memory::pages`], which is much faster to ask than the hash map.
struct RecentPages([u32; Self::SLOTS]);

impl RecentPages {
    const SLOTS: usize = 256;

    /// Neighbouring pages get neighbouring slots. Buffers start at round addresses, so the high bits move them apart.
    #[inline]
    fn slot(&mut self, address: Address) -> &mut u32 {
        let thread = if let Space::Private(thread) = address.space { thread.into() } else { 0 };
        let region = (address.offset >> 14 ^ thread).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        &mut self.0[(address.offset / PAGE_BYTES + region) as usize % Self::SLOTS]
    }
}

impl Default for RecentPages {
    fn default() -> Self {
        Self([0; _])
    }
}

/// The pages that a run has touched.
#[derive(Default)]
pub(crate) struct Memory {
    pages: Vec<(Address, Page)>,
    index: FxHashMap<Address, usize>,
    recent: RecentPages,
    /// The number of the wave whose turn it is.
    pub(super) wave: u32,
}

impl Memory {
    /// In order of first touch.
    pub fn pages(&self) -> impl Iterator<Item = (Address, &Page)> {
        self.pages.iter().map(|(start, page)| (*start, page))
    }

    pub fn page(&self, start: Address) -> Option<&Page> {
        self.index.get(&start).map(|&at| &self.pages[at].1)
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// Up to 8 bytes, extended with zeros. `None` if one of them is not mapped.
    pub(super) fn load(&mut self, backing: &impl Backing, address: Address, bytes: u32) -> Option<Word> {
        let (index, within) = address.within_page(bytes);
        let mut word = self.touch(backing, address.page(), byte_mask(index, within))?.word(index);
        if within < bytes {
            let rest = self.touch(backing, address.plus(within.into()), byte_mask(0, bytes - within))?.word(0);
            word = word.with_field(8 * within, 8 * (bytes - within), rest);
        }
        Some(word.low(8 * bytes))
    }

    pub(super) fn store(&mut self, backing: &impl Backing, address: Address, bytes: u32, word: Word) -> Option<()> {
        let (index, within) = address.within_page(bytes);
        self.touch(backing, address.page(), byte_mask(index, within))?.write(index, within, word);
        if within < bytes {
            let (next_page, rest) = (address.plus(within.into()), bytes - within);
            self.touch(backing, next_page, byte_mask(0, rest))?.write(0, rest, word >> (8 * within));
        }
        Some(())
    }

    /// Loads from each of `addresses` in turn, for as long as each lies within one recent page that maps it. Returns how
    /// many it has done.
    pub(super) fn load_recent(&mut self, addresses: &[Option<Address>], bytes: u32, loaded: &mut [Word]) -> usize {
        self.visit_recent(addresses, bytes, loaded.iter_mut(), |page, index, word| {
            *word = page.word(index).low(8 * bytes)
        })
    }

    /// Like [`Self::load_recent`].
    pub(super) fn store_recent(&mut self, addresses: &[Option<Address>], bytes: u32, data: &[Word]) -> usize {
        self.visit_recent(addresses, bytes, data.iter(), |page, index, &word| page.write(index, bytes, word))
    }

    #[inline(always)]
    fn visit_recent<T>(
        &mut self,
        addresses: &[Option<Address>],
        bytes: u32,
        items: impl Iterator<Item = T>,
        visit: impl Fn(&mut Page, usize, T),
    ) -> usize {
        let (pages, last_index, wave) = (&mut self.pages[..], PAGE_BYTES as usize - bytes as usize, self.wave);
        for (done, (address, item)) in addresses.iter().zip(items).enumerate() {
            let Some(address) = address else { return done };
            let index = (address.offset % PAGE_BYTES) as usize;
            let Some((start, page)) = pages.get_mut(*self.recent.slot(*address) as usize) else { return done };
            if index > last_index || *start != address.page() || page.touch(byte_mask(index, bytes), wave).is_none() {
                return done;
            }
            visit(page, index, item);
        }
        addresses.len()
    }

    /// Widens each dword to cover its value in `other` too, by calling `widen` on those of each page. Fails if the two
    /// runs wrote different bytes.
    pub(super) fn widen(&mut self, other: &Self, widen: impl Fn(&mut [&mut Word], &[Word])) -> Option<()> {
        let written = |memory: &Self| memory.pages().filter(|(start, page)| page.lasting(*start) != 0).count();
        (written(self) == written(other)).then_some(())?;
        for (start, page) in self.pages.iter_mut().filter(|(start, page)| page.lasting(*start) != 0) {
            let other = other.page(*start).filter(|other| other.lasting(*start) == page.lasting(*start))?;
            let dwords =
                |page: &Page| std::array::from_fn::<_, { PAGE_BYTES as usize / 4 }, _>(|at| page.word(4 * at).low(32));
            let mut own = dwords(page);
            widen(&mut own.each_mut(), &dwords(other));
            for (index, widened) in (0..).step_by(4).zip(own) {
                page.set_word(index, page.word(index).with_field(0, 32, widened));
            }
        }
        Some(())
    }

    /// The aligned dword at `address`, if the run has written to it.
    pub(super) fn written_dword(&self, address: Address) -> Option<Word> {
        let (page, index) = (self.page(address.page())?, (address.offset % PAGE_BYTES) as usize & !3);
        (page.written >> index & 0xf != 0).then(|| page.word(index).only_low(32))
    }

    /// Makes what was written to these bytes of a stack undefined again.
    pub(super) fn forget(&mut self, space: Space, bytes: Range<u64>) {
        for start in (bytes.start & !(PAGE_BYTES - 1)..bytes.end).step_by(PAGE_BYTES as usize) {
            let Some(&at) = self.index.get(&Address { space, offset: start }) else { continue };
            let (page, first) = (&mut self.pages[at].1, bytes.start.saturating_sub(start) as usize);
            (first..PAGE_BYTES as usize).for_each(|index| page.set(index, Word::UNDEFINED));
            page.written &= low_bits(first as u32);
        }
    }

    /// The page that begins at `start`, if it maps all the bytes of `mask`.
    fn touch(&mut self, backing: &impl Backing, start: Address, mask: u64) -> Option<&mut Page> {
        let position = self.recent.slot(start);
        if self.pages.get(*position as usize).is_none_or(|(cached, _)| *cached != start) {
            *position = *self.index.entry(start).or_insert_with(|| {
                self.pages.push((start, backing.page(start)));
                self.pages.len() - 1
            }) as u32;
        }
        self.pages[*position as usize].1.touch(mask, self.wave)
    }
}

/// One bit for each of the `count` bytes from `index` on. They are at most 8.
fn byte_mask(index: usize, count: u32) -> u64 {
    ((1 << count) - 1) << index
}
