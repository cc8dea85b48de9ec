//! The panel's state, its controls, and what it asks of its threads.

use std::fmt;
use std::time::{Duration, Instant};

use egui::{Button, Label, RichText, TextEdit, Ui};
use larder::track::{self, Level};
use larder_capture::Rank;

use crate::model::analyst::{self, Answer, Finding, Question};
use crate::model::history::{Span, TICK};
use crate::model::sampler::{self, Live};
use crate::model::sites::{Comparison, Order, Ranking};
use crate::view::callers::{self, Chosen};
use crate::view::{overview, pools, totals};
use crate::worker::Worker;

/// How soon an editor that draws only on demand looks for the sampler's answer.
const POLL: Duration = Duration::from_millis(20);

const LEVELS: [(Level, &str, &str); 4] = [
    (Level::Off, "Off", "New blocks are not counted"),
    (
        Level::Categories,
        "Categories",
        "Exact figures for each category",
    ),
    (
        Level::Sampled,
        "Sampled",
        "Also the call stacks of a sample",
    ),
    (
        Level::Full,
        "Full",
        "The call stack of every block, which slows allocation",
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Overview,
    Sites,
    Pools,
    Baseline,
}

const TABS: [(Tab, &str); 4] = [
    (Tab::Overview, "Overview"),
    (Tab::Sites, "Sites"),
    (Tab::Pools, "Pools"),
    (Tab::Baseline, "Baseline"),
];

/// The live view, for an editor that places it itself. Nothing that it allocates is counted.
///
/// It has two threads, and keeps its history from when it is made, whether it is shown or not.
/// Dropping it waits for them to end.
pub struct Panel {
    sampler: Worker<sampler::Question, Live>,
    /// The last question, and when it is due again.
    sampled: Option<(sampler::Question, Instant)>,
    analyst: Worker<Question, Answer>,
    analyst_rested_at: Instant,
    /// Whether the user has changed what the analyst should look at.
    wants_analysis: bool,

    live: Option<Live>,
    ranking: Option<Ranking>,
    comparison: Option<Comparison>,
    /// How the last thing that the user did went.
    outcome: Option<Result<String, String>>,

    tab: Tab,
    span: Span,
    order: Order,
    chosen: Chosen,
    is_paused: bool,
    path: String,
}

impl Panel {
    /// Starts watching the heap. The tracking level stays as it is.
    pub fn new() -> Self {
        track::uncounted(|| Self {
            sampler: Worker::start("larder-sampler", sampler::serve),
            sampled: None,
            analyst: Worker::start("larder-analyst", analyst::serve),
            analyst_rested_at: Instant::now(),
            wants_analysis: false,
            live: None,
            ranking: None,
            comparison: None,
            outcome: None,
            tab: Tab::Overview,
            span: Span::default(),
            order: Order::Total(Rank::LiveBytes),
            chosen: Chosen::default(),
            is_paused: false,
            path: "memory.larder".into(),
        })
    }

    /// Draws the panel in all the room that `ui` has left.
    pub fn ui(&mut self, ui: &mut Ui) {
        track::uncounted(|| {
            self.hear_answers();
            ui.push_id("larder-egui", |ui| ui.vertical(|ui| self.draw(ui)));
            self.ask_questions();
            if self.sampler.is_busy() {
                ui.ctx().request_repaint_after(POLL);
            } else if !self.is_paused || self.analyst.is_busy() {
                ui.ctx().request_repaint_after(TICK);
            }
        });
    }

    fn hear_answers(&mut self) {
        while let Some(live) = self.sampler.answer() {
            self.live = Some(live);
        }
        while let Some(answer) = self.analyst.answer() {
            self.analyst_rested_at = answer.rested_at;
            match answer.finding {
                Finding::Ranking(ranking) => self.ranking = Some(ranking),
                Finding::Comparison(comparison) => self.comparison = comparison,
                Finding::Saved(path) => {
                    self.outcome = Some(Ok(format!("Saved {}", path.display())))
                }
                Finding::Failure(words) => self.outcome = Some(Err(words)),
            }
        }
    }

    fn ask_questions(&mut self) {
        let now = Instant::now();
        let question = sampler::Question {
            span: self.span,
            wants_pools: self.tab == Tab::Pools,
        };
        let is_due = |(last, due)| last != question || now >= due && !self.is_paused;
        if !self.sampler.is_busy() && self.sampled.is_none_or(is_due) {
            self.sampled = Some((question, now + TICK));
            self.sampler.ask(question);
        }
        let is_due = self.wants_analysis || now >= self.analyst_rested_at && !self.is_paused;
        if !self.analyst.is_busy() && is_due {
            self.wants_analysis = false;
            match self.tab {
                Tab::Sites => self.analyst.ask(Question::Rank(self.order)),
                Tab::Baseline if self.comparison.is_some() => self.analyst.ask(Question::Compare),
                _ => {}
            }
        }
    }

    fn draw(&mut self, ui: &mut Ui) {
        let before = (self.tab, self.order);
        ui.horizontal_wrapped(|ui| {
            self.level_switch(ui);
            ui.separator();
            self.save_controls(ui);
        });
        // Widgets are numbered in order, so a line that came or went here would lose a click below.
        ui.scope(|ui| {
            self.messages(ui);
            if let Some(live) = &self.live {
                totals::show(ui, live);
            }
        });
        ui.separator();
        ui.horizontal_wrapped(|ui| {
            for (tab, name) in TABS {
                ui.selectable_value(&mut self.tab, tab, name);
            }
            ui.separator();
            ui.checkbox(&mut self.is_paused, "Pause")
                .on_hover_text("Holds the figures still. The history goes on");
        });
        ui.separator();
        if self.tab == Tab::Baseline {
            self.baseline_controls(ui);
        }
        if self.tab != before.0 {
            self.chosen = Chosen::default();
        }
        if let Some(live) = &self.live {
            match (self.tab, &self.comparison) {
                (Tab::Overview, _) => overview::show(ui, live, &mut self.span),
                (Tab::Sites, _) => callers::ranking(
                    ui,
                    live,
                    self.ranking.as_ref(),
                    &mut self.order,
                    &mut self.chosen,
                ),
                (Tab::Pools, _) => pools::show(ui, live.pools.as_deref()),
                (Tab::Baseline, Some(it)) => callers::comparison(ui, live, it, &mut self.chosen),
                (Tab::Baseline, None) => {
                    ui.label("Set a baseline, play on, and see which categories and callers have gained or lost memory since.");
                }
            }
        }
        self.wants_analysis |= (self.tab, self.order) != before;
        // A window would otherwise change its size with the tab.
        let rest = ui.available_size() - ui.spacing().item_spacing;
        if rest.is_finite() && rest.min_elem() > 0.0 {
            ui.allocate_space(rest);
        }
    }

    fn level_switch(&mut self, ui: &mut Ui) {
        ui.label("Tracking");
        let current = track::level();
        if current > Level::Full {
            ui.strong("Guard")
                .on_hover_text("This level cannot be left");
            return;
        }
        for (level, name, meaning) in LEVELS {
            if ui
                .selectable_label(level == current, name)
                .on_hover_text(meaning)
                .clicked()
            {
                self.outcome = match track::set_level(level) {
                    Err(error) => Some(Err(format!("Cannot change the level: {error}"))),
                    Ok(()) if track::level() != level => {
                        Some(Err(format!("The level is held at {}", track::level())))
                    }
                    Ok(()) => None,
                };
            }
        }
    }

    fn save_controls(&mut self, ui: &mut Ui) {
        let label = ui.label("File");
        ui.add(TextEdit::singleline(&mut self.path).desired_width(140.0))
            .labelled_by(label.id);
        let path = self.path.trim();
        if ui
            .add_enabled(!path.is_empty(), Button::new("Save capture"))
            .clicked()
        {
            self.analyst.ask(Question::Save(path.into()));
            self.outcome = Some(Ok("Saving...".into()));
        }
    }

    fn baseline_controls(&mut self, ui: &mut Ui) {
        ui.horizontal_wrapped(|ui| {
            if ui.button("Set baseline").clicked() {
                self.analyst.ask(Question::SetBaseline);
            }
            match &self.comparison {
                Some(comparison) => {
                    if ui.button("Clear").clicked() {
                        self.analyst.ask(Question::ClearBaseline);
                    }
                    ui.strong(&comparison.summary);
                }
                None if self.analyst.is_busy() => _ = ui.label(callers::READING),
                None => {}
            }
        });
    }

    fn messages(&self, ui: &mut Ui) {
        let failed = self.outcome.as_ref().and_then(|it| it.as_ref().err());
        let failures = [
            self.sampler.failure(),
            self.analyst.failure(),
            failed.map(String::as_str),
        ];
        for words in failures.into_iter().flatten() {
            ui.colored_label(ui.visuals().error_fg_color, words);
        }
        if let Some(Ok(words)) = &self.outcome {
            ui.add(Label::new(RichText::new(words)).truncate());
        }
    }
}

impl Default for Panel {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Panel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Panel").finish_non_exhaustive()
    }
}
