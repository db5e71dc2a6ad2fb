//! Takes some keys out of a table while another type reads the rest, whose mistakes so keep their lines.

use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

pub struct Sieve<A> {
    table: A,
    keys: &'static [&'static str],
    pub caught: Map<String, Value>,
    pub first_passed: Option<String>,
}

struct Mesh<'a, K> {
    keys: &'static [&'static str],
    reader: &'a mut Option<K>,
    first_passed: &'a mut Option<String>,
}

impl<A> Sieve<A> {
    pub fn new(table: A, keys: &'static [&'static str]) -> Self {
        Self { table, keys, caught: Map::new(), first_passed: None }
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Sieve<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, reader: K) -> Result<Option<K::Value>, A::Error> {
        let mut reader = Some(reader);
        loop {
            match self.table.next_key_seed(Mesh {
                keys: self.keys,
                reader: &mut reader,
                first_passed: &mut self.first_passed,
            })? {
                Some(Err(key)) => drop(self.caught.insert(key, self.table.next_value()?)),
                passed => return Ok(passed.and_then(Result::ok)),
            }
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, reader: V) -> Result<V::Value, A::Error> {
        self.table.next_value_seed(reader)
    }
}

impl<'de, K: DeserializeSeed<'de>> DeserializeSeed<'de> for Mesh<'_, K> {
    /// The key as the other type has read it, or else the one that was caught.
    type Value = Result<K::Value, String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let key = String::deserialize(deserializer)?;
        let Some(reader) = self.reader.take_if(|_| !self.keys.contains(&key.as_str())) else { return Ok(Err(key)) };
        self.first_passed.get_or_insert_with(|| key.clone());
        reader.deserialize(key.into_deserializer()).map(Ok)
    }
}
