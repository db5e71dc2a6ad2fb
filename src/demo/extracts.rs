//! A grocery chain's daily extracts. A date always gives the same files.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use chrono::{Datelike, NaiveDate, Weekday};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::model::error::{Error, Result};

const STORES: [(&str, &str); 8] = [
    ("Harbour Street", "North"),
    ("Old Mill", "North"),
    ("Station Square", "East"),
    ("Riverside", "East"),
    ("Market Hall", "South"),
    ("Orchard Lane", "South"),
    ("Hilltop", "West"),
    ("Airport, Terminal 2", "West"),
];
/// As HR spells them.
const REGIONS: [(&str, &str); 5] =
    [("HQ", "HQ"), ("N", "Northern Region"), ("E", "EASTERN"), ("S", "Sth"), ("W", "West Rgn.")];
const DAYS_UNDER_ONE_MANAGER: u64 = 30;
const RANGES: [(&str, [&str; 5]); 4] = [
    ("Bakery", ["Rye loaf", "Baguette", "Croissant", "Bagels", "Crème brûlée tart"]),
    ("Dairy", ["Milk", "Butter", "Yoghurt", "Cheddar", "Feta"]),
    ("Produce", ["Apples", "Tomatoes", "Carrots", "Lemons", "Spinach"]),
    ("Pantry", ["Rice", "Olive oil", "Coffee", "Honey", "Lentils"]),
];
const SIZES: [&str; 3] = ["small", "regular", "large"];
const PRODUCTS: usize = RANGES.len() * RANGES[0].1.len() * SIZES.len();
/// Each product's price holds for this long, and they change on different days.
const DAYS_AT_ONE_PRICE: u64 = 14;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Extract {
    Stores,
    Products,
    Sales,
    Stock,
    Footfall,
    Returns,
    Deliveries,
    Organisation,
    Regions,
}

impl Extract {
    pub const ALL: [Self; 9] = [
        Self::Stores,
        Self::Products,
        Self::Sales,
        Self::Stock,
        Self::Footfall,
        Self::Returns,
        Self::Deliveries,
        Self::Organisation,
        Self::Regions,
    ];

    fn heading(self) -> &'static [&'static str] {
        match self {
            Self::Stores => &["Store ID", "Name", "Region"],
            Self::Products => &["SKU", "Name", "Category", "List Price"],
            Self::Sales => &["Receipt", "Line", "Sold At", "Store ID", "SKU", "Quantity", "Unit Price"],
            Self::Stock => &["Store ID", "SKU", "On Hand"],
            Self::Footfall => &["Store ID", "Hour", "Visitors"],
            Self::Returns => &["Store ID", "SKU", "Price Paid", "Refund"],
            Self::Deliveries => &["Store ID", "Pallets"],
            Self::Organisation => &["Unit ID", "Name", "Parent ID", "Manager ID", "Region Code"],
            Self::Regions => &["Region Code", "Region"],
        }
    }

    fn rows(self, date: NaiveDate) -> Vec<Vec<String>> {
        let mut random = seeded(self as u64, day(date));
        let stores = 1..=STORES.len();
        match self {
            Self::Stores => stores.zip(STORES).map(|(id, (name, region))| row([&id, &name, &region])).collect(),
            Self::Products => {
                let named = RANGES.iter().flat_map(|(category, names)| names.map(|name| (category, name)));
                let sized = named.flat_map(|(category, name)| SIZES.map(|size| (category, format!("{name}, {size}"))));
                sized
                    .enumerate()
                    .map(|(product, (category, name))| row([&sku(product), &name, category, &price(product, date)]))
                    .collect()
            }
            Self::Organisation => organisation(date),
            Self::Regions => REGIONS.iter().map(|(code, name)| row([code, name])).collect(),
            Self::Sales => sales(date, &mut random),
            Self::Deliveries => stores.map(|store| row([&store, &random.random_range(2..15)])).collect(),
            Self::Returns => {
                let returned =
                    stores.flat_map(|store| [store; 3]).map(|store| (store, random.random_range(0..PRODUCTS)));
                returned
                    .map(|(store, product)| row([&store, &sku(product), &price(product, date), &price(product, date)]))
                    .collect()
            }
            Self::Stock => {
                let shelves = stores.flat_map(|store| (0..PRODUCTS).map(move |product| (store, sku(product))));
                shelves.map(|(store, sku)| row([&store, &sku, &random.random_range(0..240)])).collect()
            }
            Self::Footfall => {
                let hours = stores.flat_map(|store| (8..21).map(move |hour| (store, hour)));
                hours.map(|(store, hour)| row([&store, &hour, &random.random_range(5..90)])).collect()
            }
        }
    }
}

pub fn write(data: &Path, date: NaiveDate, extracts: impl IntoIterator<Item = Extract>) -> Result<()> {
    let folder = data.join(date.to_string());
    std::fs::create_dir_all(&folder).map_err(Error::file("make", &folder))?;
    for extract in extracts {
        let path = folder.join(format!("{extract}.csv"));
        let written = csv::Writer::from_path(&path).and_then(|mut file| {
            file.write_record(extract.heading())?;
            extract.rows(date).iter().try_for_each(|row| file.write_record(row))?;
            Ok(file.flush()?)
        });
        written.map_err(Error::file("write", &path))?;
    }
    Ok(())
}

/// As when a cashier leaves out the decimal point.
pub fn mistype_a_refund(data: &Path, date: NaiveDate) -> Result<()> {
    let (path, paid) = (data.join(format!("{date}/{}.csv", Extract::Returns)), price(0, date));
    let file = OpenOptions::new().append(true).open(&path);
    file.and_then(|mut file| writeln!(file, "1,{},{paid},{}", sku(0), paid.replace('.', "")))
        .map_err(Error::file("write", &path))
}

/// A few lines have no quantity, which the load rejects, and a few a product that is not on file.
fn sales(date: NaiveDate, random: &mut ChaCha8Rng) -> Vec<Vec<String>> {
    let usual = if matches!(date.weekday(), Weekday::Fri | Weekday::Sat) { 900 } else { 600 };
    let mut rows = Vec::new();
    for number in 1..=usual + random.random_range(0..120) {
        let receipt = format!("{}-{number:04}", date.format("%Y%m%d"));
        let store = random.random_range(1..=STORES.len());
        let sold_at = format!("{date} {:02}:{:02}:00", random.random_range(8..21), random.random_range(0..60));
        for line in 1..=random.random_range(1..=6) {
            let product = if random.random_ratio(1, 500) { PRODUCTS } else { random.random_range(0..PRODUCTS) };
            let quantity = if random.random_ratio(1, 1500) { 0 } else { random.random_range(1..=4) };
            rows.push(row([&receipt, &line, &sold_at, &store, &sku(product), &quantity, &price(product, date)]));
        }
    }
    rows
}

/// The head office, a team for each region, and one for each store. The last store's team changes region every week.
fn organisation(date: NaiveDate) -> Vec<Vec<String>> {
    let manager = |unit: usize| {
        format!(
            "E{}",
            seeded(300 + unit as u64, (day(date) + 7 * unit as u64) / DAYS_UNDER_ONE_MANAGER).random_range(1000..9999)
        )
    };
    let mut rows = vec![row([&1, &"Head office", &"", &manager(1), &REGIONS[0].0])];
    rows.extend(
        (2..).zip(STORES.iter().step_by(2)).map(|(unit, (_, region))| {
            row([&unit, &format!("{region} team"), &1, &manager(unit), &REGIONS[unit - 1].0])
        }),
    );
    for (store, (name, _)) in STORES.iter().enumerate() {
        let has_moved = store + 1 == STORES.len() && (day(date) / 7).is_multiple_of(2);
        let (unit, region) = (store + 10, 1 + store / 2 - usize::from(has_moved));
        rows.push(row([&unit, name, &(region + 1), &manager(unit), &REGIONS[region].0]));
    }
    rows
}

fn sku(product: usize) -> String {
    format!("P{:04}", product + 1)
}

fn price(product: usize, date: NaiveDate) -> String {
    let period = (day(date) + product as u64) / DAYS_AT_ONE_PRICE;
    let usual = seeded(100, (product / SIZES.len()) as u64).random_range(9..40) * (2 + product % SIZES.len()) / 2;
    let cents = (usual + seeded(200 + product as u64, period).random_range(0..6)) * 10 + 9;
    format!("{}.{:02}", cents / 100, cents % 100)
}

fn day(date: NaiveDate) -> u64 {
    date.num_days_from_ce().unsigned_abs().into()
}

fn seeded(subject: u64, instance: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(subject << 32 | instance)
}

fn row<const N: usize>(fields: [&dyn ToString; N]) -> Vec<String> {
    fields.map(ToString::to_string).into()
}
