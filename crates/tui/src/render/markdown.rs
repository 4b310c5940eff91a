//! Markdown as lines.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::{
    style::{Modifier, Style},
    text::{Line, Span},
};

use super::{
    Theme,
    code::code,
    wrap::{Lines, span, wrap},
};

type Spans = Vec<Span<'static>>;

struct Writer<'a> {
    theme: &'a Theme,
    width: usize,
    lines: Lines,
    spans: Spans,
    styles: Vec<Style>,
    /// What each open list item or quote puts before a line: before its first, until that is written, and after.
    margins: Vec<(Option<String>, String)>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Vec<Vec<Spans>>,
}

pub fn markdown(text: &str, width: usize, theme: &Theme) -> Lines {
    let (lines, spans, styles, margins, lists, links, table) = Default::default();
    let mut writer = Writer {
        theme,
        width,
        lines,
        spans,
        styles,
        margins,
        lists,
        links,
        table,
    };
    Parser::new_ext(
        text,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
    .for_each(|it| writer.read(it));
    writer.flush();
    writer.lines
}

impl Writer<'_> {
    fn read(&mut self, event: Event) {
        let style = self
            .styles
            .iter()
            .fold(Style::new(), |all, style| all.patch(*style));
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Code(text) => self.spans.push(span(&text, style.patch(self.theme.code))),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.spans.push(span(&text, style))
            }
            Event::SoftBreak | Event::HardBreak => self.spans.push(Span::raw("\n")),
            Event::TaskListMarker(done) => {
                self.spans
                    .push(Span::raw(if done { "[x] " } else { "[ ] " }))
            }
            Event::Rule => {
                self.begin_block();
                self.put(vec![Line::styled(
                    "─".repeat(self.room()),
                    self.theme.muted,
                )]);
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let with = |modifier| Style::new().add_modifier(modifier);
        self.styles.push(match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => self.theme.strong,
            Tag::Emphasis => with(Modifier::ITALIC),
            Tag::Strikethrough => with(Modifier::CROSSED_OUT),
            Tag::Link { .. } => with(Modifier::UNDERLINED),
            _ => Style::new(),
        });
        match tag {
            Tag::Paragraph
            | Tag::Heading { .. }
            | Tag::CodeBlock(_)
            | Tag::HtmlBlock
            | Tag::Table(_) => self.begin_block(),
            Tag::List(first) => {
                self.begin_block();
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(|next| next.replace((*next)? + 1));
                let mark = number.map_or("• ".to_owned(), |number| format!("{number}. "));
                self.margins
                    .push((Some(mark.clone()), " ".repeat(mark.chars().count())));
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.margins.push((None, "▎ ".into()));
            }
            Tag::Link { dest_url, .. } => self.links.push(format!(" ({dest_url})")),
            Tag::Image { dest_url, .. } => self.links.push(format!(
                " (an image, which a terminal cannot show: {dest_url})"
            )),
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::CodeBlock => {
                let text: String = self.spans.drain(..).map(|span| span.content).collect();
                self.put(code(&text, self.room(), self.theme));
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
            }
            TagEnd::Link | TagEnd::Image => self.spans.extend(
                self.links
                    .pop()
                    .map(|address| span(&address, self.theme.muted)),
            ),
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.spans));
                }
            }
            TagEnd::Table => {
                let rows = std::mem::take(&mut self.table);
                self.put(table(&rows, self.room()));
            }
            _ => {}
        }
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(
            self.margins
                .iter()
                .map(|(_, margin)| margin.chars().count())
                .sum(),
        )
    }

    fn begin_block(&mut self) {
        self.flush();
        if !self.lines.is_empty() && self.margins.is_empty() {
            self.lines.push(Line::default());
        }
    }

    fn flush(&mut self) {
        if !self.spans.is_empty() {
            let spans = std::mem::take(&mut self.spans);
            self.put(wrap(
                &spans,
                self.room(),
                &Span::default(),
                &Span::default(),
            ));
        }
    }

    fn put(&mut self, lines: Lines) {
        for mut line in lines {
            let margin: String = self
                .margins
                .iter_mut()
                .take(16)
                .map(|(first, rest)| first.take().unwrap_or_else(|| rest.clone()))
                .collect();
            line.spans.insert(0, Span::styled(margin, self.theme.muted));
            self.lines.push(line);
        }
    }
}

/// Columns as wide as their content. If that is too much, the widest wrap.
fn table(rows: &[Vec<Spans>], width: usize) -> Lines {
    let content = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.iter().map(Span::width).sum())
            .max()
    };
    let natural: Vec<usize> = (0..).map_while(content).collect();
    let fits = |cap: &usize| {
        natural
            .iter()
            .map(|column| column.min(cap) + 2)
            .sum::<usize>()
            <= width + 2
    };
    let cap = (2..=width).rev().find(fits).unwrap_or(2);
    let draw = |row: &Vec<Spans>| -> Lines {
        let cells: Vec<_> = row
            .iter()
            .zip(&natural)
            .map(|(cell, it)| {
                (
                    wrap(cell, cap.min(*it), &Span::default(), &Span::default()),
                    cap.min(*it),
                )
            })
            .collect();
        let line = |index: usize| -> Line<'static> {
            let padded = cells.iter().flat_map(|(lines, width)| {
                let part = lines.get(index).cloned().unwrap_or_default();
                let padding = Span::raw(" ".repeat((width + 2).saturating_sub(part.width())));
                part.spans.into_iter().chain([padding])
            });
            padded.collect()
        };
        (0..cells
            .iter()
            .map(|(lines, _)| lines.len())
            .max()
            .unwrap_or(0))
            .map(line)
            .collect()
    };
    rows.iter().flat_map(draw).collect()
}
