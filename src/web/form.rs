//! The fields of a submitted form.

use bytes::Bytes;

#[derive(Default)]
pub struct Form(pub Vec<(String, String)>);

/// A field of a form that has a file in it.
pub struct Part {
    pub name: String,
    pub file_name: Option<String>,
    pub content: Bytes,
}

impl Form {
    /// Empty if it was not sent.
    pub fn get(&self, name: &str) -> &str {
        first(&self.0, name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    pub fn filled(&self, name: &str) -> Option<String> {
        Some(self.get(name).to_owned()).filter(|value| !value.trim().is_empty())
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect()
    }
}

pub fn first<'a>(pairs: &'a [(String, String)], name: &str) -> &'a str {
    pairs.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
}

/// None if the body is not `multipart/form-data`.
pub fn parts(content_type: &str, body: &Bytes) -> Option<Vec<Part>> {
    let whole = futures::stream::iter([Ok::<_, std::convert::Infallible>(body.clone())]);
    let (mut fields, mut parts) =
        (multer::Multipart::new(whole, multer::parse_boundary(content_type).ok()?), Vec::new());
    futures::executor::block_on(async {
        while let Some(field) = fields.next_field().await.ok()? {
            let (name, file_name) = (field.name()?.to_owned(), field.file_name().map(str::to_owned));
            parts.push(Part { name, file_name, content: field.bytes().await.ok()? });
        }
        Some(parts)
    })
}
