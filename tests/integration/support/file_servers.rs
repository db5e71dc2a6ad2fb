//! OpenSSH, vsftpd, nginx and SeaweedFS on loopback, each behind a relay, and each with a password or a key.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{Gid, Uid};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::TempDir;

use super::process::{Running, eventually, free_port};
use super::project::Project;
use super::relay::Relay;

pub const PASSWORD: &str = "f1le/p@ss:word";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sftp,
    Ftp,
    Ftps,
    ImplicitFtps,
    Https,
    S3,
}

pub struct FileServer {
    pub kind: Kind,
    pub relay: Relay,
    port: u16,
    _process: Running,
    /// Its path is plain, since the servers' own files cannot quote one.
    home: TempDir,
}

impl FileServer {
    /// Also makes it the project's connection `far`.
    pub fn start(project: &Project, kind: Kind) -> Self {
        let (home, port) = (TempDir::new().unwrap(), free_port());
        std::fs::create_dir(home.path().join("files")).unwrap();
        project.certify();
        project.sh(&format!("cp server.crt server.key {}", home.path().display()));
        let mut command = match kind {
            Kind::Sftp => sshd(project, home.path(), port),
            Kind::Ftp | Kind::Ftps | Kind::ImplicitFtps => vsftpd(home.path(), port, kind),
            Kind::Https => nginx(project, home.path(), port),
            Kind::S3 => seaweed(home.path(), port),
        };
        let process = Running::start(command.current_dir(home.path()), "");
        eventually("the file server", || TcpStream::connect(("127.0.0.1", port)).ok());
        let server = Self { kind, relay: Relay::to(port), port, _process: process, home };
        if kind == Kind::S3 {
            eventually("the bucket", || {
                server.curl("--request PUT", "").and_then(|_| server.curl("--request PUT --data x", "ready"))
            });
        }
        project.secret("password", PASSWORD);
        server.declare(project, &server.settings(project));
        server
    }

    pub fn declare(&self, project: &Project, settings: &str) {
        project.environments(&format!("scheduled = true\n[connections.far]\nurl = '{}'\n{settings}", self.url()));
    }

    pub fn url(&self) -> String {
        let port = self.relay.port;
        match self.kind {
            Kind::Sftp => format!("sftp://etl@127.0.0.1:{port}"),
            Kind::Ftp => format!("ftp://anonymous@127.0.0.1:{port}"),
            Kind::Ftps | Kind::ImplicitFtps => format!("ftps://anonymous@localhost:{port}"),
            Kind::Https => format!("https://etl@localhost:{port}"),
            Kind::S3 => "s3://warehouse/base".to_owned(),
        }
    }

    pub fn settings(&self, project: &Project) -> String {
        let password = "password = '{{ secret.password }}'";
        match self.kind {
            Kind::Sftp => format!("{password}\nhost_key = '{}'", project.read("host_ed25519.pub").trim()),
            Kind::Ftp => password.to_owned(),
            Kind::Ftps | Kind::Https => format!("{password}\nca_file = 'server.crt'"),
            Kind::ImplicitFtps => format!("{password}\nca_file = 'server.crt'\nimplicit_tls = true"),
            Kind::S3 => format!(
                "endpoint = 'http://127.0.0.1:{}'\naccess_key = 'etl'\nsecret_key = '{{{{ secret.password }}}}'",
                self.relay.port
            ),
        }
    }

    /// Not for S3.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join("files").join(relative)
    }

    /// This and the next two go past the product.
    pub fn put(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(if self.kind == Kind::S3 { "upload" } else { relative });
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(&path, content)).unwrap();
        if self.kind == Kind::S3 {
            self.curl(&format!("--request PUT --data-binary @{}", path.display()), &format!("base/{relative}"))
                .unwrap();
        }
    }

    pub fn get(&self, relative: &str) -> Option<Vec<u8>> {
        if self.kind == Kind::S3 {
            self.curl("", &format!("base/{relative}"))
        } else {
            std::fs::read(self.path(relative)).ok()
        }
    }

    /// Of the files in a folder, hidden ones too.
    pub fn names(&self, folder: &str) -> Vec<String> {
        if self.kind != Kind::S3 {
            return names_in(&self.path(folder));
        }
        let listing = String::from_utf8(self.curl("", "").unwrap()).unwrap();
        let keys = listing
            .split("<Key>")
            .filter_map(|rest| rest.split_once("</Key>")?.0.strip_prefix(&format!("base/{folder}/")));
        keys.filter(|name| !name.is_empty() && !name.contains('/')).map(str::to_owned).collect()
    }

    fn curl(&self, arguments: &str, key: &str) -> Option<Vec<u8>> {
        let signing = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            &format!("etl:{PASSWORD}"),
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ];
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        let url = format!("http://127.0.0.1:{}/warehouse/{}", self.port, utf8_percent_encode(key, RESERVED));
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", "--header", "content-type: application/octet-stream"])
            .args(signing);
        Some(curl.args(arguments.split_whitespace()).arg(url).output().unwrap())
            .filter(|output| output.status.success())
            .map(|output| output.stdout)
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().filter(|file| !file.path().is_dir());
    let mut names: Vec<String> = files.map(|file| file.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn program(name: &str) -> Command {
    Command::new(Path::new(&std::env::var("BACKROOM_TEST_FILE_SERVERS").unwrap()).join(name))
}

fn configure(home: &Path, name: &str, text: String) -> PathBuf {
    std::fs::write(home.join(name), text.lines().map(|line| format!("{}\n", line.trim())).collect::<String>()).unwrap();
    home.join(name)
}

/// nss_wrapper gives it a user with a password, so that this machine needs none. The project gets the keys.
fn sshd(project: &Project, home: &Path, port: u16) -> Command {
    let (folder, uid, gid) = (home.display(), Uid::effective(), Gid::effective());
    project.sh(&format!("for key in host_ed25519 host_ecdsa user_ed25519; do ssh-keygen -q -N '' -t ${{key#*_}} -f $key; done; cp host_* user_*.pub {folder}"));
    let hash = project.sh(&format!("openssl passwd -6 '{PASSWORD}'"));
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host_ed25519
        HostKey {folder}/host_ecdsa
        AuthorizedKeysFile {folder}/user_ed25519.pub
        PidFile none
        StrictModes no
        PermitRootLogin yes
        Subsystem sftp internal-sftp"
    );
    let mut command = program("sshd");
    command
        .args(["-D", "-e", "-f"])
        .arg(configure(home, "sshd_config", settings))
        .env("LD_PRELOAD", "libnss_wrapper.so");
    let users = format!("etl:x:{uid}:{gid}::{folder}/files:/bin/sh\nsshd:x:65534:65534::/run/sshd:/bin/false");
    command
        .env("NSS_WRAPPER_PASSWD", configure(home, "passwd", users))
        .env("NSS_WRAPPER_GROUP", configure(home, "group", format!("etl:x:{gid}:")));
    command.env("NSS_WRAPPER_SHADOW", configure(home, "shadow", format!("etl:{}:19000:0:99999:7:::", hash.trim())));
    command
}

/// By its defaults, it takes only a data connection that resumes the control connection's TLS session.
fn vsftpd(home: &Path, port: u16, kind: Kind) -> Command {
    let (folder, yes) = (home.display(), |is_on: bool| if is_on { "YES" } else { "NO" });
    let switches = "listen run_as_launching_user anonymous_enable secure_email_list_enable write_enable anon_upload_enable anon_mkdir_write_enable \
                    anon_other_write_enable allow_anon_ssl force_anon_data_ssl force_anon_logins_ssl";
    let settings = format!(
        "{}listen_address=127.0.0.1
        listen_port={port}
        ftp_username=nobody
        seccomp_sandbox=NO
        isolate=NO
        isolate_network=NO
        anon_world_readable_only=NO
        delay_failed_login=0
        anon_root={folder}/files
        email_password_file={}
        rsa_cert_file={folder}/server.crt
        rsa_private_key_file={folder}/server.key
        ssl_enable={}
        implicit_ssl={}",
        switches
            .split_whitespace()
            .map(|switch| format!("{switch}={}\n", yes(kind != Kind::Ftp || !switch.ends_with("ssl"))))
            .collect::<String>(),
        configure(home, "passwords", PASSWORD.to_owned()).display(),
        yes(kind != Kind::Ftp),
        yes(kind == Kind::ImplicitFtps),
    );
    let mut command = program("vsftpd");
    command.arg(configure(home, "vsftpd.conf", settings));
    command
}

fn nginx(project: &Project, home: &Path, port: u16) -> Command {
    configure(home, "users", format!("etl:{}", project.sh(&format!("openssl passwd -apr1 '{PASSWORD}'"))));
    let server = format!(
        "listen 127.0.0.1:{port} ssl; ssl_certificate server.crt; ssl_certificate_key server.key;
        root files; auth_basic files; auth_basic_user_file users;
        dav_methods PUT DELETE; create_full_put_path on; client_max_body_size 0;
        location = /moved.csv {{ return 302 http://127.0.0.1:{port}/a.csv; }}"
    );
    nginx_with(home, &server)
}

/// nginx with this `location`, for as long as it is kept.
pub fn reverse_proxy(port: u16, location: &str) -> (Running, TempDir) {
    let home = TempDir::new().unwrap();
    let process = Running::start(&mut nginx_with(home.path(), &format!("listen 127.0.0.1:{port}; {location}")), "");
    eventually("the proxy", || TcpStream::connect(("127.0.0.1", port)).ok());
    (process, home)
}

fn nginx_with(home: &Path, server: &str) -> Command {
    let scratch: String =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path scratch;")).concat();
    let user = if Uid::effective().is_root() { "user root;" } else { "" };
    let settings = format!(
        "{user} daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} server {{ {server} }} }}"
    );
    let mut command = program("nginx");
    command.args(["-e", "stderr", "-p"]).arg(home).arg("-c").arg(configure(home, "nginx.conf", settings));
    command
}

fn seaweed(home: &Path, port: u16) -> Command {
    let user = serde_json::json!({ "name": "etl", "credentials": [{ "accessKey": "etl", "secretKey": PASSWORD }], "actions": ["Admin", "Read", "List", "Write"] });
    configure(home, "s3.json", serde_json::json!({ "identities": [user] }).to_string());
    let parts = [
        "master.port",
        "master.port.grpc",
        "volume.port",
        "volume.port.grpc",
        "filer.port",
        "filer.port.grpc",
        "s3.port.grpc",
    ];
    let settings = format!(
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.electionTimeout=200ms -master.heartbeatInterval=50ms \
         -master.volumeSizeLimitMB=200 -volume.max=20 -filer.localSocket=filer.sock -s3 -s3.localSocket=s3.sock -s3.config=s3.json \
         -s3.port.iceberg=0 -s3.port={port}"
    );
    let mut command = Command::new(std::env::var("BACKROOM_TEST_SEAWEEDFS").unwrap());
    command.args(settings.split_whitespace()).args(parts.map(|part| format!("-{part}={}", free_port())));
    command
}
