//! The file: markup, style, script and data, under a policy that lets nothing else run or load.

use std::io::{self, BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use sha2::{Digest, Sha256};

/// Each comes after those that it imports. They share one scope, so their top-level names differ.
const MODULES: &[&str] = &[
    include_str!("web/data.js"),
    include_str!("web/format.js"),
    include_str!("web/estimate.js"),
    include_str!("web/view.js"),
    include_str!("web/dom.js"),
    include_str!("web/rebuild.js"),
    include_str!("web/controls.js"),
    include_str!("web/table.js"),
    include_str!("web/stack.js"),
    include_str!("web/callers.js"),
    include_str!("web/category-tree.js"),
    include_str!("web/search.js"),
    include_str!("web/header.js"),
    include_str!("web/findings.js"),
    include_str!("web/totals.js"),
    include_str!("web/frames.js"),
    include_str!("web/windows.js"),
    include_str!("web/marks.js"),
    include_str!("web/selection.js"),
    include_str!("web/zoom.js"),
    include_str!("web/threads.js"),
    include_str!("web/hitches.js"),
    include_str!("web/per-frame.js"),
    include_str!("web/chart.js"),
    include_str!("web/plots.js"),
    include_str!("web/brush.js"),
    include_str!("web/range-tools.js"),
    include_str!("web/timeline.js"),
    include_str!("web/sites.js"),
    include_str!("web/flame-tree.js"),
    include_str!("web/flame.js"),
    include_str!("web/treemap.js"),
    include_str!("web/process.js"),
    include_str!("web/moment.js"),
    include_str!("web/live-memory.js"),
    include_str!("web/categories.js"),
    include_str!("web/pools.js"),
    include_str!("web/page.js"),
];

/// One of the pages that are made of those modules.
pub(super) struct Kind {
    /// They follow the shared ones, and the last shows the page.
    modules: &'static [&'static str],
    /// What more its policy allows.
    sources: &'static str,
    head: &'static str,
}

pub(super) const REPORT: Kind = Kind {
    modules: &[include_str!("web/main.js")],
    sources: "",
    head: "",
};

const CHANGES: &str = include_str!("web/changes.js");

pub(super) const DIFF: Kind = Kind {
    modules: &[CHANGES, include_str!("web/diff.js")],
    ..REPORT
};

#[cfg(feature = "symbols")]
pub(super) const LIVE: Kind = Kind {
    modules: &[
        CHANGES,
        include_str!("web/baseline.js"),
        include_str!("web/live.js"),
    ],
    sources: " connect-src 'self'; img-src data:;",
    // Or the browser would ask the server for an icon.
    head: "<link rel=\"icon\" href=\"data:,\">",
};

const STYLE: &str = concat!(
    include_str!("web/base.css"),
    include_str!("web/sections.css"),
    include_str!("web/timeline.css"),
    include_str!("web/changes.css")
);

/// The modules as one, without their imports of each other.
fn script(kind: &Kind) -> String {
    let mut script = String::new();
    let mut in_import = false;
    for line in MODULES
        .iter()
        .chain(kind.modules)
        .flat_map(|module| module.lines())
    {
        if in_import || line.starts_with("import ") {
            in_import = !line.ends_with(';');
        } else {
            script.extend([line, "\n"]);
        }
    }
    script
}

fn hash(source: &str) -> String {
    format!(
        "'sha256-{}'",
        BASE64_STANDARD.encode(Sha256::digest(source))
    )
}

/// JSON with no `<`, which alone can end a script element or change how it is read.
struct InsideHtml;

impl Formatter for InsideHtml {
    fn write_string_fragment<W>(&mut self, out: &mut W, text: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}

pub(super) fn write(kind: &Kind, data: &impl Serialize, out: impl Write) -> io::Result<()> {
    // A browser drops carriage returns before it hashes.
    let (style, script) = (STYLE.replace('\r', ""), script(kind));
    let Kind { sources, head, .. } = kind;
    let (style_hash, script_hash) = (hash(&style), hash(&script));
    let mut out = BufWriter::new(out);
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none';{sources} script-src {script_hash}; style-src {style_hash}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Larder memory report</title>{head}
<style>{style}</style>
<body>
<noscript>This memory report needs JavaScript. It uses no network.</noscript>
<script type="application/json" id="data">"#
    )?;
    data.serialize(&mut Serializer::with_formatter(&mut out, InsideHtml))?;
    writeln!(
        out,
        "</script>\n<script type=\"module\">{script}</script>\n</html>"
    )?;
    out.flush()
}
