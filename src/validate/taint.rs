//! Taint tracking: propagates labels along the data flow of a run. All threads of a wave share their labels, and so do
//! all bytes of a page.

use rustc_hash::FxHashMap;

use crate::interp::{Address, LaneId, Space, Watched};

/// One bit for each label.
pub(super) type Labels = u128;

#[derive(Default)]
pub(super) struct Taint {
    /// The labels of each lane, for each wave. A wave's key is its first thread.
    waves: FxHashMap<u32, Vec<Labels>>,
    pages: FxHashMap<Address, Labels>,
}

impl Taint {
    /// Whether this is the first step seen from its wave.
    pub fn is_new_wave(&mut self, step: &Watched) -> bool {
        let count = self.waves.len();
        self.waves.entry(step.first_thread).or_default();
        self.waves.len() > count
    }

    pub fn of_lane(&self, step: &Watched, lane: LaneId) -> Labels {
        self.waves.get(&step.first_thread).and_then(|lanes| lanes.get(lane.index())).copied().unwrap_or(0)
    }

    pub fn of_inputs(&self, step: &Watched) -> Labels {
        let Some(lanes) = self.waves.get(&step.first_thread) else { return 0 };
        step.flow.inputs.iter().filter_map(|lane| lanes.get(lane.index())).fold(0, |all, labels| all | labels)
    }

    pub fn set(&mut self, step: &Watched, lane: LaneId, labels: Labels) {
        let lanes = self.waves.entry(step.first_thread).or_default();
        if lanes.len() <= lane.index() {
            lanes.resize(lane.index() + 1, 0);
        }
        lanes[lane.index()] = labels;
    }

    /// Like [`Self::set`], but if some threads are inactive the lane keeps its old labels too.
    pub fn merge(&mut self, step: &Watched, lane: LaneId, labels: Labels) {
        let is_whole = !lane.is_per_thread || step.is_in_all_threads;
        self.set(step, lane, if is_whole { labels } else { labels | self.of_lane(step, lane) });
    }

    /// If the step is a copy, propagates its labels and returns true. `merges` chooses [`Self::merge`] over
    /// [`Self::set`].
    pub fn follow_moves(&mut self, step: &Watched, merges: bool) -> bool {
        let Some(moves) = &step.flow.moves else { return false };
        let moved =
            Vec::from_iter(moves.iter().map(|&(to, from)| (to, from.map_or(0, |from| self.of_lane(step, from)))));
        for (lane, labels) in moved {
            if merges { self.merge(step, lane, labels) } else { self.set(step, lane, labels) }
        }
        true
    }

    /// Adds the `stored` labels to the pages of LDS or scratch that the step writes, and returns the labels of those
    /// that it reads.
    pub fn through_memory(&mut self, step: &Watched, stored: Labels) -> Labels {
        let mut loaded = 0;
        for touch in step.touches.iter().filter(|touch| touch.address.space != Space::Global) {
            let labels = self.pages.entry(touch.address.page()).or_default();
            loaded |= if touch.reads { *labels } else { 0 };
            *labels |= if touch.writes { stored } else { 0 };
        }
        loaded
    }
}
