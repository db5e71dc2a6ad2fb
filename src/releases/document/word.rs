//! A document for Word, on A4.

use docx_rs::{
    BorderType, BreakType, Docx, Footer, LineSpacing, PageMargin, PageNum, Paragraph, Run, RunFonts, Shading, Style,
    StyleType, Table, TableBorder, TableBorderPosition, TableCell, TableCellMargins, TableLayoutType, TableRow,
    WidthType,
};

use super::structure::{Block, Cell, Document};
use crate::model::error::{Error, Result};

/// In twentieths of a point, as are all lengths here.
const MARGIN: i32 = 1134;
const TEXT_WIDTH: usize = 11906 - 2 * MARGIN as usize;
const LETTER_WIDTH: usize = 95;
const PALE: &str = "F1F2EE";
const GOOD: &str = "17713A";
const BAD: &str = "B8251B";

pub fn write(document: &Document) -> Result<Vec<u8>> {
    let font = |name: &str| RunFonts::new().ascii(name).hi_ansi(name).cs(name);
    // Sizes are in half points.
    let style = |id: &str, name: &str, size, [before, after]: [u32; 2]| {
        Style::new(id, StyleType::Paragraph)
            .name(name)
            .size(size)
            .line_spacing(LineSpacing::new().before(before).after(after))
    };
    let footer = Paragraph::new()
        .style("Cell")
        .add_run(run(&format!("{}  ·  page ", document.title)))
        .add_page_num(PageNum::new());
    let mut file = Docx::new()
        .default_fonts(font("Arial"))
        .page_margin(PageMargin::new().top(MARGIN).bottom(MARGIN).left(MARGIN).right(MARGIN).footer(MARGIN / 2))
        .footer(Footer::new().add_paragraph(footer))
        .add_style(style("Title", "Title", 36, [0, 200]).bold())
        .add_style(style("Heading1", "heading 1", 28, [360, 120]).bold().outline_lvl(0))
        .add_style(style("Heading2", "heading 2", 23, [240, 80]).bold().outline_lvl(1))
        .add_style(style("BodyText", "Body Text", 21, [60, 100]))
        .add_style(style("Caption", "caption", 19, [120, 40]).italic())
        .add_style(style("Cell", "Table Text", 18, [30, 30]))
        .add_style(style("Code", "Code", 17, [0, 120]).fonts(font("Courier New")).indent(Some(280), None, None, None))
        .add_paragraph(paragraph("Title", run(&document.title)));
    for section in &document.sections {
        file = file.add_paragraph(
            paragraph(if section.is_step { "Heading2" } else { "Heading1" }, run(&section.title)).keep_next(true),
        );
        file = section.blocks.iter().fold(file, with_block);
    }
    let mut bytes = std::io::Cursor::new(Vec::new());
    file.build().pack(&mut bytes).map_err(Error::internal)?;
    Ok(bytes.into_inner())
}

fn with_block(file: Docx, block: &Block) -> Docx {
    match block {
        Block::Text(text) => file.add_paragraph(paragraph("BodyText", run(text))),
        Block::Warning(text) => file.add_paragraph(paragraph("BodyText", run(text).bold().color(BAD))),
        Block::List(items) => {
            items.iter().fold(file, |file, item| file.add_paragraph(paragraph("BodyText", run(&format!("•  {item}")))))
        }
        Block::Code { caption, text } => file
            .add_paragraph(paragraph("Caption", run(caption)).keep_next(true))
            .add_paragraph(paragraph("Code", run(text))),
        Block::Facts(facts) => with_table(
            file,
            &[],
            &facts.iter().map(|(label, value)| vec![label.into(), value.into()]).collect::<Vec<_>>(),
        ),
        Block::Table { headings, rows } => with_table(file, headings, rows),
    }
}

/// Without headings, the first column has the labels.
fn with_table(file: Docx, headings: &[String], rows: &[Vec<Cell>]) -> Docx {
    let widths = widths(headings, rows);
    let row = |cells: &[Cell], is_heading: bool| {
        let of_cell = |(column, Cell { text, passed, .. }): (usize, &Cell)| {
            let (is_label, cell) = (
                is_heading || (headings.is_empty() && column == 0),
                TableCell::new().width(widths[column], WidthType::Dxa),
            );
            match passed {
                Some(passed) => {
                    cell.add_paragraph(paragraph("Cell", run(text).bold().color(if *passed { GOOD } else { BAD })))
                }
                None if is_label => cell
                    .shading(Shading::new().fill(PALE))
                    .add_paragraph(paragraph("Cell", run(text).bold()).keep_next(is_heading)),
                None => cell.add_paragraph(paragraph("Cell", run(text))),
            }
        };
        TableRow::new(cells.iter().enumerate().map(of_cell).collect()).cant_split()
    };
    let heading = (!headings.is_empty()).then(|| row(&headings.iter().map(Cell::from).collect::<Vec<_>>(), true));
    let table = Table::without_borders(heading.into_iter().chain(rows.iter().map(|cells| row(cells, false))).collect());
    let rules = [TableBorderPosition::Top, TableBorderPosition::InsideH, TableBorderPosition::Bottom];
    let table = rules.into_iter().fold(table, |table, place| {
        table.set_border(TableBorder::new(place).border_type(BorderType::Single).color("BFC4C9"))
    });
    let table = table
        .layout(TableLayoutType::Fixed)
        .width(TEXT_WIDTH, WidthType::Dxa)
        .margins(TableCellMargins::new().margin(0, 80, 0, 80));
    // Two tables with nothing between them would be one.
    file.add_table(table.set_grid(widths)).add_paragraph(Paragraph::new().style("Cell"))
}

/// Each column has room for its longest word, and the rest goes to those with long lines.
fn widths(headings: &[String], rows: &[Vec<Cell>]) -> Vec<usize> {
    let longest = |parts_at: fn(char) -> bool, most: usize| -> Vec<usize> {
        let texts = |column: usize| rows.iter().map(move |row| &row[column].text).chain(headings.get(column));
        let of = |column| texts(column).flat_map(|text| text.split(parts_at)).map(|part| part.chars().count()).max();
        (0..rows[0].len()).map(|column| of(column).unwrap_or(0).clamp(1, most)).collect()
    };
    let least: Vec<usize> =
        longest(char::is_whitespace, 16).iter().map(|letters| (letters + 2) * LETTER_WIDTH).collect();
    let (lines, rest) = (longest(|letter| letter == '\n', 90), TEXT_WIDTH.saturating_sub(least.iter().sum()));
    least.iter().zip(&lines).map(|(least, line)| least + rest * line / lines.iter().sum::<usize>()).collect()
}

fn paragraph(style: &str, run: Run) -> Paragraph {
    Paragraph::new().style(style).add_run(run)
}

/// XML cannot hold most control characters.
fn run(text: &str) -> Run {
    text.lines().enumerate().fold(Run::new(), |run, (number, line)| {
        let line =
            line.replace('\t', "    ").replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
        if number == 0 { run } else { run.add_break(BreakType::TextWrapping) }.add_text(line)
    })
}
