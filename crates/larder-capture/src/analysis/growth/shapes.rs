//! Seeded counters whose truth is known.

use fastrand::Rng;

use super::series::{Series, Span};
use super::trend::Live;

const MIB: f64 = (1 << 20) as f64;

/// The live bytes after each frame, and the bytes that it freed beyond its net fall.
pub(super) struct Counter {
    pub(super) live: Vec<f64>,
    swapped: Vec<f64>,
    pub(super) leaked: f64,
    rng: Rng,
}

pub(super) type Shape = (&'static str, fn(&mut Counter));

impl Counter {
    pub(super) fn new(seed: u64, shape: fn(&mut Self)) -> Self {
        let mut rng = Rng::with_seed(seed);
        let frames = rng.usize(150..1200);
        let mut this = Self {
            live: vec![20.0 * MIB; frames],
            swapped: vec![0.0; frames],
            leaked: 0.0,
            rng,
        };
        shape(&mut this);
        this
    }

    pub(super) fn series(&self) -> (Series, Span) {
        let live = |bytes: f64| Live {
            bytes: bytes as u64,
            blocks: 0,
        };
        let (mut series, mut before) = (Series::new(live(self.live[0])), self.live[0]);
        for (frame, (&now, swapped)) in (1..).zip(self.live.iter().zip(&self.swapped)) {
            series.push(
                2 * frame,
                live(now),
                (swapped + (before - now).max(0.0)) as u64,
            );
            before = now;
        }
        let span = Span {
            places: 0..2 * self.live.len() as u64,
            at_marks: Vec::new(),
        };
        (series, span)
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.rng.f64()
    }

    /// Adds a function of the share of the time that has passed.
    fn add(&mut self, mut bytes: impl FnMut(f64, &mut Rng) -> f64) -> &mut Self {
        let frames = self.live.len() as f64;
        for (frame, live) in self.live.iter_mut().enumerate() {
            *live += bytes(frame as f64 / frames, &mut self.rng);
        }
        self
    }

    fn leak(&mut self, bytes: impl Fn(f64) -> f64) -> &mut Self {
        self.leaked += bytes(1.0) - bytes(0.0);
        self.add(|time, _| bytes(time))
    }

    pub(super) fn steady(&mut self, bytes: f64) -> &mut Self {
        self.leak(|time| time * bytes)
    }

    fn late(&mut self, bytes: f64) -> &mut Self {
        let length = self.between(0.07, 0.4);
        self.leak(|time| (time - 1.0 + length).max(0.0) / length * bytes)
    }

    /// When each of some levels begins. The first does at once.
    fn starts(&mut self, least: usize, most: usize) -> Vec<f64> {
        let count = self.rng.usize(least..=most);
        let start = |it| (it as f64 + self.between(-0.2, 0.2) * f64::from(it > 0)) / count as f64;
        (0..count).map(start).collect()
    }

    /// Leaks one MiB at each of these times, give or take this share.
    fn steps(&mut self, times: &[f64], spread: f64) -> &mut Self {
        for &at in times {
            let bytes = MIB * self.between(1.0 - spread, 1.0 + spread);
            self.leak(|time| bytes * f64::from(time >= at));
        }
        self
    }

    fn bursts(&mut self, spread: f64) -> &mut Self {
        let times = Vec::from_iter((0..self.rng.usize(20..60)).map(|_| self.rng.f64()));
        self.steps(&times, spread)
    }

    fn noise(&mut self, bytes: f64) -> &mut Self {
        self.add(|_, rng| rng.f64() * bytes)
    }

    /// Takes steps in this share of the frames, and keeps within `bound` of them.
    fn walk(&mut self, bound: f64, share: f64, step: fn(&mut Rng) -> f64) -> &mut Self {
        let mut now = self.between(-bound, bound).round();
        self.add(|_, rng| {
            let sign = if rng.bool() { 1.0 } else { -1.0 };
            now = (now + sign * step(rng) * f64::from(rng.f64() < share)).clamp(-bound, bound);
            now * 4096.0
        })
    }

    /// Wanders, and is pulled back to its mean.
    fn particles(&mut self, pull: f64) -> &mut Self {
        let mut now = 0.0;
        self.add(|_, rng| {
            now += (rng.f64() - 0.5) * 4096.0 - now * pull;
            now
        })
    }

    /// Levels of one MiB and up to `extra` more. With no gap, each replaces the last within a frame.
    fn levels(&mut self, starts: &[f64], extra: f64, has_gap: bool) -> &mut Self {
        let (frames, mut size, mut next) = (self.live.len(), 0.0, starts.iter().peekable());
        for frame in 0..frames {
            let starts = (next.next_if(|&&at| frame as f64 / frames as f64 >= at)).is_some();
            if starts {
                let old = std::mem::replace(&mut size, MIB + self.between(0.0, extra));
                self.swapped[frame] += old.min(size);
            }
            self.live[frame] += size * f64::from(!(starts && has_gap));
        }
        self
    }

    fn random_levels(&mut self, least: usize, most: usize, has_gap: bool) -> &mut Self {
        let starts = self.starts(least, most);
        self.levels(&starts, 5.0 * MIB, has_gap)
    }

    fn sawtooth(&mut self, least: usize, most: usize) -> &mut Self {
        let starts = self.starts(least, most);
        let since = |time: f64| time - starts.iter().rfind(|&&it| it <= time).unwrap();
        self.add(|time, _| since(time) * starts.len() as f64 * MIB)
    }

    /// Takes up to a fortieth of the time.
    fn load(&mut self) -> &mut Self {
        let (at, length) = (self.rng.f64(), self.between(0.0001, 0.025));
        let bytes = self.between(1.0, 20.0) * MIB;
        self.add(|time, _| ((time - at) / length).clamp(0.0, 1.0) * bytes)
    }

    fn cache(&mut self, latest: f64) -> &mut Self {
        let full = self.between(0.05, latest);
        self.add(|time, _| (time / full).min(1.0) * 4.0 * MIB)
    }

    fn teardown(&mut self) -> &mut Self {
        let length = self.between(0.005, 0.1);
        let (frames, left) = (self.live.len(), 1.0 - length);
        let last = self.live[(left * frames as f64) as usize];
        for frame in (left * frames as f64) as usize..frames {
            self.live[frame] = last * (1.0 - frame as f64 / frames as f64) / length;
        }
        self
    }

    /// Five levels, each of which fills with objects during its first frames.
    fn filling_levels(&mut self, leak: f64) {
        let (frames, fill) = (self.live.len() / 5, self.between(0.05, 0.3));
        self.add(|time, rng| {
            let filled = ((time * 5.0).fract() / fill).min(1.0);
            (time * 5.0).floor() * leak + filled * 2.3 * MIB + rng.f64() * 20_000.0
        });
        (self.swapped.iter_mut().step_by(frames)).for_each(|it| *it = MIB);
        self.leaked = 4.0 * leak;
    }

    /// Five levels as an engine plays them, in time slices on a machine whose load varies.
    fn sliced_levels(&mut self, leak: f64) {
        let pace = self.between(2.0, 7.5).powi(2);
        self.live = vec![12.0 * MIB];
        for level in 0..5 {
            let plateau = 21.0 * MIB + f64::from(level) * leak;
            let slices = (pace * self.between(0.8, 1.6)) as usize;
            for slice in 0..slices {
                let is_loading = slice <= slices / 10 && self.rng.f64() < 0.7;
                let dip = self.between(0.0, 3.0 * MIB) * f64::from(is_loading);
                let noise = self.between(0.0, 50_000.0);
                self.live.push(plateau - dip + noise);
            }
        }
        (self.live).extend([5.0 * MIB, 0.1 * MIB, 0.1 * MIB]);
        self.swapped = Vec::from_iter(self.live.iter().map(|_| self.rng.f64() * 6.0 * MIB));
        self.leaked = 4.0 * leak;
    }
}

#[rustfmt::skip]
pub(super) const STILL: &[Shape] = &[
    ("noise", |it| _ = it.noise(MIB)),
    ("noise and two loads", |it| _ = it.noise(4096.0).load().load()),
    ("two loads", |it| _ = it.load().load()),
    ("particles", |it| _ = it.particles(0.1)),
    ("slow particles and loads", |it| _ = it.particles(0.01).load().load().teardown()),
    ("a narrow walk", |it| _ = it.walk(10.0, 1.0, |_| 1.0)),
    ("a wide walk", |it| _ = it.walk(40.0, 1.0, |rng| rng.f64() * 2.0)),
    ("a free walk", |it| _ = it.walk(2000.0, 1.0, |rng| rng.f64()).teardown()),
    ("a walk of rare steps", |it| _ = it.walk(20.0, 0.2, |_| 1.0)),
    ("a walk with leaps", |it| _ = it.walk(500.0, 1.0, |rng| rng.f64().powf(-0.5))),
    ("levels with gaps", |it| _ = it.random_levels(3, 12, true)),
    ("a few swapped levels", |it| _ = it.random_levels(4, 7, false)),
    ("many swapped levels", |it| _ = it.random_levels(8, 30, false).noise(4096.0)),
    ("levels, a cache and a load", |it| _ = it.random_levels(5, 8, true).cache(0.35).load()),
    ("swapped levels and a cache", |it| _ = it.random_levels(5, 12, false).cache(0.35)),
    ("a sawtooth", |it| _ = it.sawtooth(2, 30)),
    ("a sawtooth and a load", |it| _ = it.sawtooth(3, 12).load().noise(4096.0).teardown()),
    ("a cache", |it| _ = it.cache(0.65).noise(4096.0)),
    ("a cache that fills ever more slowly", |it| {
        let time_to_fill = it.between(0.03, 0.2);
        it.add(|time, _| -MIB * (-time / time_to_fill).exp());
    }),
    ("a wave", |it| {
        let (turns, phase) = (it.between(1.5, 20.0), it.rng.f64());
        it.add(|time, _| MIB * ((time * turns + phase) * std::f64::consts::TAU).sin());
    }),
    ("levels in slices", |it| it.sliced_levels(0.0)),
    ("levels that fill", |it| it.filling_levels(0.0)),
    ("explosions that fade", |it| {
        let mut now = 0.0;
        it.add(|_, rng| {
            now = now * 0.97 + MIB * rng.f64() * f64::from(rng.u8(..40) == 0);
            now
        });
    }),
    ("a collector with a random threshold", |it| {
        let mut now = 0.0;
        it.add(|_, rng| {
            now = (now + 100_000.0 * rng.f64()) * f64::from(now < MIB * (1.0 + 9.0 * rng.f64()));
            now
        });
    }),
    ("a queue", |it| {
        let mut now = 0.0f64;
        it.add(|_, rng| {
            now = (now + f64::from(rng.i8(-5..=5))).clamp(0.0, 150.0);
            now * 256.0
        });
    }),
    ("a walk over swapped levels", |it| _ = it.random_levels(4, 12, false).walk(40.0, 1.0, |_| 1.0)),
    ("a walk, a cache and a load", |it| _ = it.walk(30.0, 0.5, |_| 1.0).cache(0.3).load()),
];

#[rustfmt::skip]
pub(super) const LEAKING: &[Shape] = &[
    ("steady", |it| _ = it.steady(20_000.0).teardown()),
    ("steady under noise", |it| _ = it.steady(4.0 * MIB).noise(MIB)),
    ("steady under particles", |it| _ = it.steady(100_000.0).particles(0.1).load().load()),
    ("steady under a walk", |it| _ = it.steady(2.0 * MIB).walk(40.0, 1.0, |_| 1.0)),
    ("steady beside a cache", |it| _ = it.steady(50_000.0).cache(0.35).load()),
    ("steady under levels", |it| _ = it.steady(50_000.0).random_levels(5, 12, true)),
    ("steady under swapped levels", |it| _ = it.steady(20.0 * MIB).random_levels(5, 12, false)),
    ("steady under a sawtooth", |it| _ = it.steady(2.0 * MIB).sawtooth(8, 30)),
    ("late", |it| _ = it.late(MIB).noise(4096.0).cache(0.3)),
    ("late under levels", |it| _ = it.late(4.0 * MIB).random_levels(3, 8, true)),
    ("faster and faster", |it| _ = it.leak(|time| time * time * time * MIB).noise(4096.0)),
    ("bursts", |it| _ = it.bursts(0.9).noise(100_000.0).teardown()),
    ("bursts and loads", |it| _ = it.bursts(0.5).load().load()),
    ("three equal steps or more", |it| {
        let starts = it.starts(4, 12);
        it.steps(&starts, 0.0).levels(&starts, 0.0, false).noise(4096.0).teardown();
    }),
    ("three unlike steps or more", |it| {
        let starts = it.starts(4, 12);
        it.steps(&starts, 0.4).noise(4096.0);
    }),
    ("a step in each level", |it| {
        let starts = it.starts(7, 12);
        it.steps(&starts, 0.0).levels(&starts, 20.0 * MIB, true).load();
    }),
    ("a buffer that doubles", |it| {
        let unit = it.between(0.5, 0.98);
        let size = |time: f64| MIB * (time / unit).max(0.002).log2().floor().exp2();
        it.leak(size).noise(256.0);
        it.swapped = Vec::from_iter(it.live.windows(2).map(|it| it[1] - it[0]));
        it.swapped.insert(0, 0.0);
    }),
    ("levels in slices", |it| it.sliced_levels(780_000.0)),
    ("levels that fill", |it| it.filling_levels(780_000.0)),
    ("late under a sawtooth", |it| _ = it.late(10.0 * MIB).sawtooth(4, 30)),
    ("late and freed at exit", |it| _ = it.leak(|time| (time - 0.7).max(0.0) * MIB).teardown()),
    ("bursts under a walk", |it| _ = it.bursts(0.99).walk(100.0, 1.0, |_| 4.0)),
    ("steps under a sawtooth", |it| {
        let starts = it.starts(6, 12);
        it.steps(&starts, 0.0).sawtooth(20, 40);
    }),
    ("a step in each swap", |it| {
        let starts = it.starts(10, 14);
        it.steps(&starts, 0.0).levels(&starts, 2.0 * MIB, false);
    }),
    ("slower later", |it| {
        let until = it.between(0.2, 0.7);
        it.leak(|time| (time.min(until) * 7.0 + time) * MIB);
    }),
    ("steady beside a cache that fills late", |it| _ = it.steady(50_000.0).cache(0.8)),
    ("steady among many loads", |it| _ = it.steady(100_000.0).load().load().load().load()),
];
