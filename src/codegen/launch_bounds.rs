//! Works out how many VGPRs a function may use, from its workgroup size and `amdgpu-waves-per-eu`.
//!
//! All waves of a workgroup must be resident at once, so a kernel with too many VGPRs cannot be launched at all. As in
//! llc, a callable function is bound by its own attributes. Without any, it must fit a workgroup of 1024 threads.

use super::abi::{Abi, ShaderStage};
use super::frame;
use crate::ir::Function;
use crate::target::{Target, gfx11};

const LARGEST_WORKGROUP: u32 = 1024;
const SIMDS_PER_COMPUTE_UNIT: u32 = 2;
const LDS_PER_COMPUTE_UNIT: u32 = 64 << 10;

/// What keeps further waves off a SIMD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OccupancyLimit {
    Vgprs,
    Lds,
    /// The maximum of `amdgpu-waves-per-eu`.
    Request,
}

impl std::fmt::Display for OccupancyLimit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Vgprs => "VGPRs",
            Self::Lds => "LDS",
            Self::Request => "amdgpu-waves-per-eu",
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct LaunchBounds {
    target: Target,
    pub max_workgroup_size: u32,
    lds_bytes: u32,
    /// The fewest and the most waves on a SIMD that the function asks for.
    requested_waves: Option<(u32, u32)>,
    requested_vgprs: Option<u32>,
}

impl LaunchBounds {
    /// Like llc, this ignores a request that contradicts itself or the chip.
    pub fn of(func: &Function) -> Self {
        let range = |key, most: u32| {
            let mut numbers = func.attribute(key)?.split(',').map(|number| number.trim().parse::<u32>().ok());
            let (low, high) = (numbers.next()??, numbers.next().unwrap_or(Some(most))?);
            (1 <= low && low <= high && high <= most).then_some((low, high))
        };
        let sizes = range("amdgpu-flat-work-group-size", LARGEST_WORKGROUP);
        let is_graphics = matches!(Abi::of(func), Abi::Shader(stage) if stage != ShaderStage::Compute);
        let usual_size = if is_graphics { func.target.wave.threads() } else { LARGEST_WORKGROUP };
        let mut bounds = Self {
            target: func.target,
            max_workgroup_size: sizes.map_or(usual_size, |(_, largest)| largest),
            lds_bytes: frame::static_lds_bytes(func),
            requested_waves: None,
            requested_vgprs: None,
        };
        bounds.requested_waves = range("amdgpu-waves-per-eu", gfx11::LIMITS.waves_per_simd)
            .filter(|(fewest, _)| (bounds.waves_of_one_workgroup()..=bounds.waves_that_lds_allows()).contains(fewest));
        let vgprs = func.attribute("amdgpu-num-vgpr").and_then(|number| number.parse().ok());
        bounds.requested_vgprs =
            vgprs.filter(|vgprs| (bounds.min_allocated_vgprs()..=bounds.max_vgprs()).contains(vgprs));
        bounds
    }

    /// The most VGPRs that the register allocator may use.
    pub fn max_vgprs(&self) -> u32 {
        let waves = self.requested_waves.map_or(self.waves_of_one_workgroup(), |(fewest, _)| fewest);
        self.requested_vgprs.unwrap_or(self.target.vgprs_with_waves(waves))
    }

    /// The most VGPRs with which the largest workgroup can still be launched.
    pub fn launchable_vgprs(&self) -> u32 {
        self.target.vgprs_with_waves(self.waves_of_one_workgroup())
    }

    /// The fewest VGPRs that the kernel descriptor must claim. If the function asks for at most N waves on a SIMD,
    /// claiming more registers than it uses is the only way to keep further waves out.
    pub fn min_allocated_vgprs(&self) -> u32 {
        let (target, Some((_, most))) = (self.target, self.requested_waves) else { return 1 };
        let waves = target.waves_with_vgprs(target.vgprs_with_waves(most));
        if waves == gfx11::LIMITS.waves_per_simd { 1 } else { target.vgprs_with_waves(waves + 1) + 1 }
    }

    /// How many waves with `vgprs` registers fit on one SIMD. SGPRs never limit that on GFX11.
    pub fn occupancy(&self, vgprs: u32) -> u32 {
        self.target.waves_with_vgprs(vgprs.max(self.min_allocated_vgprs())).min(self.waves_that_lds_allows())
    }

    /// `None` if the SIMD holds as many waves as it can.
    pub fn occupancy_limit(&self, vgprs: u32) -> Option<OccupancyLimit> {
        match self.occupancy(vgprs) {
            waves if waves == gfx11::LIMITS.waves_per_simd => None,
            waves if waves == self.waves_that_lds_allows() => Some(OccupancyLimit::Lds),
            waves if waves == self.target.waves_with_vgprs(vgprs) => Some(OccupancyLimit::Vgprs),
            _ => Some(OccupancyLimit::Request),
        }
    }

    fn waves_of_one_workgroup(&self) -> u32 {
        self.waves_per_simd(1)
    }

    fn waves_that_lds_allows(&self) -> u32 {
        let workgroups = (self.target.compute_units() * LDS_PER_COMPUTE_UNIT).checked_div(self.lds_bytes);
        workgroups.map_or(u32::MAX, |workgroups| self.waves_per_simd(workgroups)).clamp(1, gfx11::LIMITS.waves_per_simd)
    }

    fn waves_per_simd(&self, workgroups: u32) -> u32 {
        let waves = workgroups * self.max_workgroup_size.div_ceil(self.target.wave.threads());
        waves.div_ceil(self.target.compute_units() * SIMDS_PER_COMPUTE_UNIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Source;
    use crate::syntax::{TargetOptions, parse};

    fn bounds(chip: &str, features: &str, attributes: &str) -> LaunchBounds {
        let text = format!(
            "--- |\n  define void @f() #0 {{ ret void }}\n  \
             attributes #0 = {{ \"target-cpu\"=\"{chip}\" \"target-features\"=\"{features}\" {attributes} }}\n...\n---\nname: f\n"
        );
        LaunchBounds::of(&parse(Source::new("test.mir", text).unwrap(), &TargetOptions::default()).module.functions[0])
    }

    #[test]
    fn the_largest_workgroup_must_fit() {
        let cases = [
            ("gfx1100", "", 192),
            ("gfx1102", "", 128),
            ("gfx1150", "", 128),
            ("gfx1100", "+cumode", 96),
            ("gfx1100", "+wavefrontsize64", 192),
        ];
        for (chip, features, vgprs) in cases {
            assert_eq!(bounds(chip, features, "").max_vgprs(), vgprs, "{chip} {features}");
        }
    }

    #[test]
    fn requests_narrow_the_bounds_unless_they_cannot_be_met() {
        let cases = [
            (r#""amdgpu-flat-work-group-size"="1,256""#, 1, 256),
            (r#""amdgpu-flat-work-group-size"="512,256""#, 1, 192),
            (r#""amdgpu-waves-per-eu"="12""#, 1, 120),
            (r#""amdgpu-waves-per-eu"="2""#, 1, 192),
            (r#""amdgpu-waves-per-eu"="8,8""#, 169, 192),
            (r#""amdgpu-waves-per-eu"="1,2" "amdgpu-flat-work-group-size"="1,64""#, 241, 256),
            (r#""amdgpu-num-vgpr"="40""#, 1, 40),
            (r#""amdgpu-num-vgpr"="200""#, 1, 192),
        ];
        for (attributes, least, most) in cases {
            let bounds = bounds("gfx1100", "", attributes);
            assert_eq!((bounds.min_allocated_vgprs(), bounds.max_vgprs()), (least, most), "{attributes}");
        }
    }
}
