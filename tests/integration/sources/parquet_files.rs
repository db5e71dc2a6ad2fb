//! Parquet with types that Backroom does not write itself.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Date32Array, ListArray, RecordBatch};
use arrow::datatypes::Int64Type;
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::project::Project;

fn exported(project: &Project) -> String {
    project.job("j", "load = { max_rejects = 2, from.s.file = 'in.parquet', into.file = 'out.csv' }").ok("run j");
    project.read("out.csv")
}

#[test]
fn lists_become_json_and_a_bad_value_costs_only_its_row() {
    let project = Project::new();
    let columns: [(&str, ArrayRef); 3] = [
        ("name", Arc::new(BinaryArray::from_vec(vec![b"Al", b"Zo\xeb", b"Cy"]))),
        ("due", Arc::new(Date32Array::from(vec![0, 0, i32::MAX]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), None]), None, None]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(project.path("in.parquet")).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    assert_eq!(exported(&project), "name,due,list\nAl,1970-01-01,\"[1,null]\"\n");
}

#[test]
fn sparks_timestamps_reach_the_year_9999() {
    let (project, schema) = (Project::new(), parse_message_type("message m { required int96 until; }").unwrap());
    let file = File::create(project.path("in.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema.into(), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let (mut column, julian_day) = (group.next_column().unwrap().unwrap(), 5_373_484);
    column.typed::<Int96Type>().write_batch(&[Int96::from(vec![0, 0, julian_day])], None, None).unwrap();
    column.close().and_then(|()| group.close().map(drop)).and_then(|()| writer.close()).unwrap();
    assert_eq!(exported(&project), "until\n9999-12-31 00:00:00\n");
}
