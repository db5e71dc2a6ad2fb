//! `{{ name }}` in settings, with filters for dates.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::LazyLock;

use chrono::{Datelike, Months, NaiveDateTime, TimeDelta};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use super::error::{Error, Result};
use super::param::{ParamType, Params, Values, parse_date, parse_timestamp};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct References {
    pub params: BTreeSet<String>,
    pub secrets: BTreeSet<String>,
}

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.add_filter("date", format_date);
    engine.add_filter("add_days", |date: &str, days: i64| {
        moved(date, |time| time.checked_add_signed(TimeDelta::try_days(days)?))
    });
    engine.add_filter("add_months", |date: &str, months: i32| {
        let span = Months::new(months.unsigned_abs());
        moved(date, |time| if months < 0 { time.checked_sub_months(span) } else { time.checked_add_months(span) })
    });
    engine.add_filter("month_start", |date: &str| moved(date, |time| time.with_day(1)));
    engine.add_filter("month_end", |date: &str| {
        moved(date, |time| time.with_day(time.date().num_days_in_month().into()))
    });
    engine
});

pub fn is_template(text: &str) -> bool {
    text.contains("{{")
}

pub fn references(text: &str) -> Result<References> {
    let mut references = References::default();
    if !is_template(text) {
        return Ok(references);
    }
    if text.contains("{%") {
        return Err(Error::invalid("a setting can hold `{{ expressions }}`, but no `{% statements %}`"));
    }
    for path in ENGINE.template_from_str(text).map_err(explain)?.undeclared_variables(true) {
        let mut parts = path.split('.').map(str::to_owned);
        match (parts.next().unwrap_or_default(), parts.next()) {
            (head, Some(name)) if head == "secret" => references.secrets.insert(name),
            (head, None) if head == "secret" => return Err(Error::invalid("a secret is written `{{ secret.name }}`")),
            (head, _) => references.params.insert(head),
        };
    }
    Ok(references)
}

pub fn render(text: &str, params: &Params, secrets: Values) -> Result<String> {
    let mut context = BTreeMap::from([("secret".to_owned(), Value::from(secrets))]);
    for (name, param) in params {
        let number = param.value.parse::<i64>().ok().filter(|_| param.kind == ParamType::Int);
        context.insert(name.clone(), number.map_or_else(|| Value::from(&param.value), Value::from));
    }
    ENGINE.render_str(text, context).map_err(explain)
}

fn explain(error: minijinja::Error) -> Error {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    Error::invalid(format!("in `{{{{ … }}}}`, {}{detail}", error.kind()))
}

fn refusal(message: String) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, message)
}

fn read(date: &str) -> Result<NaiveDateTime, minijinja::Error> {
    parse_timestamp(date).ok_or_else(|| refusal("a date filter was given something that is not a date".into()))
}

fn format_date(date: &str, format: &str) -> Result<String, minijinja::Error> {
    let mut text = String::new();
    write!(text, "{}", read(date)?.format(format)).map_err(|_| refusal(format!("`{format}` is not a date format")))?;
    Ok(text)
}

/// A date stays a date, and a time stays a time.
fn moved(date: &str, change: impl Fn(NaiveDateTime) -> Option<NaiveDateTime>) -> Result<String, minijinja::Error> {
    let time = change(read(date)?).ok_or_else(|| refusal("the date is out of range".into()))?;
    Ok(if parse_date(date).is_ok() { time.date().to_string() } else { time.to_string() })
}

#[cfg(test)]
mod tests {
    use super::super::param::Param;
    use super::*;

    #[test]
    fn filters_move_and_format_dates() -> Result<()> {
        let params = Params::from([("day".to_owned(), Param::new(ParamType::Date, "2024-03-31"))]);
        let rendered = |text| render(text, &params, Values::new());
        assert_eq!(rendered("{{ day | add_days(-1) | date('%Y%m%d') }}")?, "20240330");
        assert_eq!(rendered("{{ day | add_months(-1) }} {{ day | month_start }}")?, "2024-02-29 2024-03-01");
        assert_eq!(rendered("{{ day | add_days(1) | month_end }}")?, "2024-04-30");
        assert!(rendered("{{ day | date('%Q') }}").is_err());
        Ok(())
    }
}
