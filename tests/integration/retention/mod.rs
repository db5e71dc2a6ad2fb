//! Purges, holds, archives, kept extracts and pruning.

mod archives;
mod bags;
mod custody;
mod detours;
mod extracts;
mod holds;
mod interruptions;
mod purges;
mod restores;

use crate::support::process::Ended;
use crate::support::project::{Project, text};

/// Under a policy that keeps three years, the first three are due on any day from now on, and the last never is.
const SALES: &str = "id,sku,sold_on,amount\n1,nail,2001-01-05,1.50\n2,nail,2001-06-30,2.25\n3,screw,2002-12-31,10.00\n4,bolt,2999-01-01,7.00\n";
pub const ARCHIVED: &str = "[archive]\nto = 'vault/{{ environment }}'\nkeep = '10 years'";

impl Project {
    /// The dimension `items` and the facts `sales`, loaded by the batch IDs 1 and 2. `keys` end the policy `sales`.
    pub fn with_sales(&self, keys: &str) -> &Self {
        self.write("items.csv", "sku,colour\nnail,grey\nscrew,black\nbolt,blue\n").write("sales.csv", SALES);
        self.job("items", "load.from.items.file = 'items.csv'\nload.into = { table = 'items', mode = 'dimension', key = 'sku', surrogate = 'item_key', type2 = 'colour' }");
        self.sales_load("", "mode = 'fact'\nkey = 'id'").policy(keys);
        self.ok("run items --date 2000-01-01");
        self.ok("run sales --date 2003-01-01");
        self
    }

    fn sales_load(&self, keys: &str, into: &str) -> &Self {
        self.job("sales", &format!("[load]\n{keys}\nfrom.sales = {{ file = 'sales.csv', columns = ['id int', 'sku', 'sold_on date', 'amount decimal(8,2)'] }}\n\
            [load.into]\ntable = 'sales'\n{into}\nlookups = [{{ dimension = 'items', on = {{ sku = 'sku' }} }}]"))
    }

    fn policy(&self, keys: &str) -> &Self {
        self.write(
            "policies/sales.toml",
            format!("tables = 'sales'\ndate_column = 'sold_on'\nkeep = '3 years'\n{keys}"),
        )
    }

    pub fn ids(&self, table: &str) -> String {
        self.warehouse().rows(&format!("select id from {table} order by 1")).join(" ")
    }

    /// Gives the archive's path from the project's folder, which has no space in it.
    #[track_caller]
    fn archived_by(&self, command: &str) -> String {
        let root = self.path("").canonicalize().unwrap();
        text(&self.ok(command)["archive"]).strip_prefix(root.to_str().unwrap()).unwrap()[1..].to_owned()
    }

    fn hold(&self, name: &str, table: &str, condition: &str) -> Ended {
        self.call_with(&format!("hold create {name} --table {table} --reason lawsuit --where"), "", |call| {
            call.arg(condition)
        })
    }

    /// The folders in it that are finished bags.
    fn bags_in(&self, folder: &str) -> usize {
        std::fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|bag| bag.path().join("bagit.txt").exists())
            .count()
    }

    /// Writes a private key to this file, and gives its public half.
    fn recovery_key(&self, file: &str) -> String {
        self.sh(&format!("ssh-keygen -q -N '' -C '' -t ed25519 -f {file}; cat {file}.pub")).trim().to_owned()
    }
}
