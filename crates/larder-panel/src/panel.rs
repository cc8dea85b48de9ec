//! The panel's state, its controls, and what it asks of its threads.

use std::time::{Duration, Instant};

use larder::track::{self, Level};
use larder_capture::Rank;

use crate::draw::callers::{self, Chosen};
use crate::draw::{overview, pools, sheet, totals};
use crate::model::analyst::{self, Answer, Finding, Question};
use crate::model::history::{Span, TICK};
use crate::model::sampler::{self, Live};
use crate::model::sheets::{Sheet, Topic};
use crate::model::sites::{Comparison, Order, Ranking};
use crate::view::{Control, Layout, Style, View};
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
    Sheet(Topic),
    Pools,
    Baseline,
}

const TABS: [(Tab, &str); 9] = [
    (Tab::Overview, "Overview"),
    (Tab::Sites, "Sites"),
    (Tab::Sheet(Topic::Peak), "Peak"),
    (Tab::Sheet(Topic::Process), "Process"),
    (Tab::Sheet(Topic::Threads), "Threads"),
    (Tab::Sheet(Topic::Frames), "Frames"),
    (Tab::Sheet(Topic::Savings), "Savings"),
    (Tab::Pools, "Pools"),
    (Tab::Baseline, "Baseline"),
];

/// Make it and show it inside `track::uncounted`, so that it is in none of its figures.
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
    sheet: Option<Sheet>,
    comparison: Option<Comparison>,
    is_recording: bool,
    has_recorded: bool,
    /// How the last thing that the user did went.
    outcome: Option<Result<String, String>>,

    tab: Tab,
    span: Span,
    folded: Vec<usize>,
    order: Order,
    chosen: Chosen,
    is_paused: bool,
    path: String,
}

impl Panel {
    /// Starts watching the heap. The tracking level stays as it is.
    pub fn new() -> Self {
        Self {
            sampler: Worker::start("larder-sampler", sampler::serve),
            sampled: None,
            analyst: Worker::start("larder-analyst", analyst::serve),
            analyst_rested_at: Instant::now(),
            wants_analysis: false,
            live: None,
            ranking: None,
            sheet: None,
            comparison: None,
            is_recording: false,
            has_recorded: false,
            outcome: None,
            tab: Tab::Overview,
            span: Span::default(),
            folded: Vec::new(),
            order: Order::Total(Rank::LiveBytes),
            chosen: Chosen::default(),
            is_paused: false,
            path: "memory.larder".into(),
        }
    }

    /// Draws the panel in all the room that `view` has left. Returns how soon it would look
    /// different, unless only the user can change it.
    pub fn show(&mut self, view: &mut dyn View) -> Option<Duration> {
        self.hear_answers();
        self.draw(view);
        self.ask_questions();
        if self.sampler.is_busy() {
            return Some(POLL);
        }
        (!self.is_paused || self.analyst.is_busy()).then_some(TICK)
    }

    fn hear_answers(&mut self) {
        while let Some(live) = self.sampler.answer() {
            self.live = Some(live);
        }
        while let Some(answer) = self.analyst.answer() {
            self.analyst_rested_at = answer.rested_at;
            self.wants_analysis |= self.is_recording != answer.is_recording;
            self.is_recording = answer.is_recording;
            match answer.finding {
                Finding::Sheet(sheet) => self.sheet = Some(sheet),
                Finding::Recording(path) => {
                    self.has_recorded = true;
                    self.outcome = Some(Ok(format!("Recording to {}", path.display())));
                }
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
            folded: self.folded.clone(),
        };
        let is_due = |(last, due): &(_, _)| *last != question || now >= *due && !self.is_paused;
        if !self.sampler.is_busy() && self.sampled.as_ref().is_none_or(is_due) {
            self.sampled = Some((question.clone(), now + TICK));
            self.sampler.ask(question);
        }
        let is_due = self.wants_analysis || now >= self.analyst_rested_at && !self.is_paused;
        if !self.analyst.is_busy() && is_due {
            let is_wanted = std::mem::take(&mut self.wants_analysis);
            // A recording that has ended stays the same.
            let has_news = self.is_recording || self.has_recorded && is_wanted;
            match self.tab {
                Tab::Sheet(topic) if has_news || !topic.needs_recording() => {
                    self.analyst.ask(Question::Sheet(topic));
                }
                Tab::Sites => self.analyst.ask(Question::Rank(self.order)),
                Tab::Baseline if self.comparison.is_some() => self.analyst.ask(Question::Compare),
                _ => {}
            }
        }
    }

    fn draw(&mut self, view: &mut dyn View) {
        let before = (self.tab, self.order);
        view.row(|view| {
            self.level_switch(view);
            view.separator();
            self.save_controls(view);
        });
        // Widgets are numbered in order, so a line that came or went here would lose a click below.
        view.nest(Layout::Group, &mut |view| {
            self.messages(view);
            if let Some(live) = &self.live {
                totals::show(view, live);
            }
        });
        view.separator();
        view.row(|view| {
            for (tab, name) in TABS {
                view.choice(&mut self.tab, tab, name);
            }
            view.separator();
            let is_checked = self.is_paused;
            self.is_paused ^= view.control(Control::Checkbox { is_checked }, "Pause");
            view.hint("Holds the figures still. The history goes on");
        });
        view.separator();
        if self.tab == Tab::Baseline {
            self.baseline_controls(view);
        }
        if matches!(self.tab, Tab::Sheet(topic) if topic.needs_recording()) {
            self.recording_controls(view);
        }
        if self.tab != before.0 {
            self.chosen = Chosen::default();
        }
        if let Some(live) = &self.live {
            match (self.tab, &self.comparison) {
                (Tab::Overview, _) => {
                    if let Some(branch) = overview::show(view, live, &mut self.span) {
                        match self.folded.iter().position(|&it| it == branch) {
                            Some(place) => _ = self.folded.swap_remove(place),
                            None => self.folded.push(branch),
                        }
                    }
                }
                (Tab::Sheet(topic), _) => {
                    match self.sheet.as_ref().filter(|it| it.topic == topic) {
                        Some(it) => sheet::show(view, live, it, &mut self.chosen),
                        None if self.analyst.is_busy() => view.label(callers::READING),
                        None => {}
                    }
                }
                (Tab::Sites, _) => callers::ranking(
                    view,
                    live,
                    self.ranking.as_ref(),
                    &mut self.order,
                    &mut self.chosen,
                ),
                (Tab::Pools, _) => pools::show(view, live.pools.as_deref()),
                (Tab::Baseline, Some(it)) => callers::comparison(view, live, it, &mut self.chosen),
                (Tab::Baseline, None) => {
                    view.label("Set a baseline, play on, and see which categories and callers have gained or lost memory since.");
                }
            }
        }
        self.wants_analysis |= (self.tab, self.order) != before;
    }

    fn level_switch(&mut self, view: &mut dyn View) {
        view.label("Tracking");
        let current = track::level();
        if current > Level::Full {
            view.strong("Guard");
            view.hint("This level cannot be left");
            return;
        }
        for (level, name, meaning) in LEVELS {
            let is_chosen = level == current;
            let is_clicked = view.control(Control::Choice { is_chosen }, name);
            view.hint(meaning);
            if is_clicked {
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

    fn save_controls(&mut self, view: &mut dyn View) {
        view.text_field("File", &mut self.path);
        let path = self.path.trim();
        let is_enabled = !path.is_empty();
        if view.control(Control::Button { is_enabled }, "Save capture") {
            self.analyst.ask(Question::Save(path.into()));
            self.outcome = Some(Ok("Saving...".into()));
        }
    }

    fn recording_controls(&mut self, view: &mut dyn View) {
        view.row(|view| {
            let path = self.path.trim();
            let is_enabled = !path.is_empty();
            if self.is_recording {
                if view.button("Stop") {
                    self.analyst.ask(Question::StopRecording);
                }
            } else if view.control(Control::Button { is_enabled }, "Record") {
                self.analyst.ask(Question::Record(path.into()));
            }
            if !self.has_recorded {
                view.label("Frames are timed, and memory is searched for savings, while a capture is recorded.");
            }
        });
    }

    fn baseline_controls(&mut self, view: &mut dyn View) {
        view.row(|view| {
            if view.button("Set baseline") {
                self.analyst.ask(Question::SetBaseline);
            }
            match &self.comparison {
                Some(comparison) => {
                    if view.button("Clear") {
                        self.analyst.ask(Question::ClearBaseline);
                    }
                    view.strong(&comparison.summary);
                }
                None if self.analyst.is_busy() => view.label(callers::READING),
                None => {}
            }
        });
    }

    fn messages(&self, view: &mut dyn View) {
        let failed = self.outcome.as_ref().and_then(|it| it.as_ref().err());
        let failures = [
            self.sampler.failure(),
            self.analyst.failure(),
            failed.map(String::as_str),
        ];
        for words in failures.into_iter().flatten() {
            view.text(Style::Wrapped, words, view.theme().error);
        }
        if let Some(Ok(words)) = &self.outcome {
            view.text(Style::Line, words, view.theme().text);
        }
    }
}
