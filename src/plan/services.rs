//! The servers that a project's checks need, from the images that its CI would start.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::workflows::text_of;
use super::{compose, dotenv};
use crate::ecosystem::{Dependencies, Survey};
use crate::text::pattern;

pub const MOST_SERVICES: usize = 6;
const RABBITMQ_PAGES: u16 = 15672;
/// Of the servers that need no login and no schema.
const CLIENTS: [(&str, &str); 5] = [
    ("redis", "redis"),
    ("ioredis", "redis"),
    ("pymongo", "mongo"),
    ("mongodb", "mongo"),
    ("mongoose", "mongo"),
];

/// A container, as a workflow, a Compose file or the config describes it.
#[derive(Clone, Default)]
pub struct Described {
    pub host: String,
    pub image: String,
    pub variables: Map<String, Value>,
    pub ports: Vec<Port>,
    pub command: String,
    /// The files and folders of SQL that run when its database is made.
    pub scripts: Vec<String>,
    pub origin: String,
}

#[derive(Clone, Copy)]
pub struct Port {
    pub outer: u16,
    pub inner: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Server {
    Postgres,
    Mysql,
    Redis,
    Valkey,
    Mongo,
    Rabbitmq,
}

/// As `harness/common/services.py` takes it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Service {
    pub server: Server,
    /// Empty for any.
    pub version: String,
    /// Its package from conda-forge, as `NAME=VERSION`, and any that go with it after a `+`.
    pub packages: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    /// Whether PostgreSQL or MongoDB refuses a client without it. The other servers always do.
    pub needs_password: bool,
    pub root_password: String,
    pub database: String,
    pub scripts: Vec<String>,
    /// As PostgreSQL's images do, but for those on Alpine, which sort text by its bytes.
    pub sorts_as_english: bool,
    /// Whether MySQL lets users log in as it did before version 8, which is all that some clients can.
    pub has_old_logins: bool,
    /// The name of MongoDB's, which transactions need. Empty for none.
    pub replica_set: String,
    #[serde(skip)]
    pub image: String,
    #[serde(skip)]
    pub origin: String,
}

#[derive(Clone, Default)]
pub struct Services {
    pub running: Vec<Service>,
    /// The images that no server here can stand for, each with its origin.
    pub missing: Vec<(String, String)>,
    /// No test job says that the tests need them.
    pub is_guessed: bool,
}

impl Port {
    /// As in `5432`, `5433:5432` and `127.0.0.1:5433:5432/tcp`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim_end_matches("/tcp").rsplit(':').map(|part| part.parse().ok());
        let inner = parts.next()??;
        Some(Self { inner, outer: parts.next().flatten().filter(|outer| *outer > 0).unwrap_or(inner) })
    }
}

impl Server {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "postgres" | "postgresql" | "postgis" | "pgvector" => Self::Postgres,
            "mysql" | "mysql-server" | "mariadb" | "percona" => Self::Mysql,
            "redis" => Self::Redis,
            "valkey" => Self::Valkey,
            "mongo" | "mongodb" | "mongodb-community-server" => Self::Mongo,
            "rabbitmq" | "amqp" => Self::Rabbitmq,
            _ => return None,
        })
    }

    /// One `.env` may serve several images, and a switch such as `ALLOW_EMPTY_PASSWORD` holds no password.
    fn may_read(self, variable: &str) -> bool {
        let family = |server| if server == Self::Valkey { Self::Redis } else { server };
        let prefix = variable.trim_start_matches('_').split('_').next().unwrap_or_default().to_lowercase();
        Self::named(&prefix).is_none_or(|other| family(other) == family(self))
            && !pattern!(r"_(EMPTY|RANDOM)(_ROOT)?_PASSWORD$").is_match(variable)
    }

    /// Its package, its port, and the user that its image makes.
    fn defaults(self) -> (&'static str, u16, &'static str) {
        match self {
            Self::Postgres => ("postgresql", 5432, "postgres"),
            Self::Mysql => ("mysql-server", 3306, ""),
            Self::Redis => ("redis-server", 6379, ""),
            Self::Valkey => ("valkey-server", 6379, ""),
            Self::Mongo => ("mongodb", 27017, ""),
            Self::Rabbitmq => ("rabbitmq-server", 5672, "guest"),
        }
    }
}

/// Its last name, and its tag.
fn parts_of(image: &str) -> (&str, &str) {
    let last = image.split('@').next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
    last.split_once(':').unwrap_or((last, ""))
}

/// Whether a line of a workflow or a Compose file may choose a server's version.
pub fn names_a_server(line: &str) -> bool {
    line.split([' ', '"', '\'', ',', '[', ']'])
        .any(|word| word.contains(':') && Described::is_known_image(word))
        || pattern!(r"(?i)(postgres|mysql|mariadb|redis|valkey|mongo|rabbitmq)\w*[-_ ]version").is_match(line)
}

impl Described {
    pub fn is_known_image(image: &str) -> bool {
        Server::named(parts_of(image).0).is_some()
    }

    /// Whether a server's image takes this variable.
    pub fn reads(variable: &str) -> bool {
        pattern!(r"^(POSTGRES(QL)?|MYSQL|MARIADB|MONGO(DB|_INITDB)|REDIS|VALKEY|RABBITMQ)_")
            .is_match(variable)
    }

    /// An action that starts a server has it in its name, and its settings under names like the image's.
    pub fn of_action(name: &str, with: &Map<String, Value>) -> Option<Self> {
        let name = name.split('@').next()?.rsplit('/').next()?.to_lowercase();
        let server = name.split(['-', '_']).find(|word| Server::named(word).is_some())?;
        let setting = |ending: &str| {
            with.iter().find(|(key, _)| key.ends_with(ending)).map(|(_, value)| text_of(value))
        };
        let variables = with
            .iter()
            .map(|(key, value)| (format!("_{}", key.replace([' ', '-'], "_").to_uppercase()), value.clone()));
        Some(Self {
            host: "localhost".to_owned(),
            image: format!("{server}:{}", setting("version").unwrap_or_default()),
            variables: variables.collect(),
            ports: Vec::from_iter(setting("port").and_then(|port| Port::parse(&port))),
            ..Self::default()
        })
    }

    /// As in `postgres://me:secret@localhost:5433/app`, where the host is this machine or a name of Compose's kind.
    fn of_url(text: &str, origin: &str) -> Option<Self> {
        let url = url::Url::parse(text.trim_start_matches("jdbc:")).ok()?;
        let host = url.host_str().filter(|host| !host.contains('.') || *host == "127.0.0.1")?;
        let image = url
            .scheme()
            .split('+')
            .next()
            .filter(|scheme| Server::named(scheme).is_some() && !url.scheme().ends_with("srv"))?;
        let settings = [
            ("_USER", url.username()),
            ("_PASSWORD", url.password().unwrap_or_default()),
            ("_DB", url.path().trim_matches('/')),
        ];
        let decoded = |value| percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned();
        Some(Self {
            host: host.to_owned(),
            image: image.to_owned(),
            variables: settings
                .map(|(name, value)| (name.to_owned(), decoded(value).into()))
                .into_iter()
                .collect(),
            ports: Vec::from_iter(url.port().map(|port| Port { outer: port, inner: port })),
            origin: origin.to_owned(),
            ..Self::default()
        })
    }

    pub fn service(&self) -> Option<Service> {
        let (name, tag) = parts_of(&self.image);
        let server = Server::named(name)?;
        let (package, usual_port, usual_user) = server.defaults();
        let setting = |ending: &regex_lite::Regex, is_root: bool| {
            let fitting = self.variables.iter().filter(|(name, _)| {
                ending.is_match(name)
                    && server.may_read(name)
                    && (name.contains("_ROOT_") && server == Server::Mysql) == is_root
            });
            fitting.map(|(_, value)| text_of(value)).rfind(|value| !value.is_empty())
        };
        let numbers =
            pattern!(r"(?:^|pg)(\d+(?:\.\d+)?)").captures_iter(tag).last().map(|found| found[1].to_owned());
        let version = match (name, server) {
            // MySQL stands in for these, whose numbers are their own.
            ("mariadb" | "percona", _) => "8.0".to_owned(),
            ("pgvector", _) if !tag.contains("pg") => String::new(),
            (_, Server::Postgres) => {
                numbers.unwrap_or_default().split('.').next().unwrap_or_default().to_owned()
            }
            _ => numbers.unwrap_or_default(),
        };
        let beside = match (name, server) {
            ("postgis" | "pgvector", _) => format!("+{name}"),
            (_, Server::Mysql) => "+mysql-client".to_owned(),
            _ => String::new(),
        };
        let port = self
            .ports
            .iter()
            .find(|port| port.inner == usual_port)
            .or(self.ports.first().filter(|port| port.inner != RABBITMQ_PAGES));
        let required = pattern!(r#"--requirepass[", ]+([^\s",\]]+)"#)
            .captures(&self.command)
            .map(|found| found[1].to_owned());
        let (user, password) = (pattern!("_USER(NAME)?$"), pattern!("_PASS(WORD)?$"));
        let (user, root_password) =
            (setting(user, false).unwrap_or(usual_user.to_owned()), setting(password, true));
        let password = setting(password, false).or(required).unwrap_or_default();
        let is_trusting =
            setting(pattern!("_HOST_AUTH_METHOD$"), false).is_some_and(|method| method == "trust");
        let is_old_mysql = server == Server::Mysql && (version.starts_with('5') || name == "mariadb");
        // conda-forge has no older MySQL, and its PostgreSQL 9 has no extensions.
        let usable = match (server, version.as_str()) {
            _ if is_old_mysql => "8.0",
            (Server::Postgres, "9") => "10",
            (_, version) => version,
        };
        let in_command = pattern!(r#"--replSet[=", ]+([\w-]+)"#).captures(&self.command);
        let replica_set = in_command.map(|found| found[1].to_owned());
        Some(Service {
            server,
            packages: format!("{package}={usable}{beside}"),
            has_old_logins: is_old_mysql || pattern!(r"mysql.native.password").is_match(&self.command),
            replica_set: replica_set
                .or(setting(pattern!("_REPLICA_SET(_NAME)?$"), false))
                .unwrap_or_default(),
            version,
            host: Some(&*self.host)
                .filter(|host| pattern!(r"^[A-Za-z][\w-]{0,62}$").is_match(host))
                .unwrap_or("localhost")
                .to_owned(),
            // A user who is not root cannot listen below 1024.
            port: port.map(|port| port.outer).filter(|port| *port >= 1024).unwrap_or(usual_port),
            needs_password: !user.is_empty() && !password.is_empty() && !is_trusting,
            user,
            password,
            root_password: root_password.unwrap_or_default(),
            database: setting(pattern!("_(DB|DATABASE|VHOST)$"), false).unwrap_or_default(),
            scripts: self.scripts.iter().take(10).cloned().collect(),
            sorts_as_english: !tag.contains("alpine")
                && !setting(pattern!("_INITDB_ARGS$"), false)
                    .is_some_and(|words| pattern!(r"collate|locale").is_match(&words)),
            image: self.image.clone(),
            origin: self.origin.clone(),
        })
    }
}

impl Services {
    pub fn needed(described: Vec<Described>) -> Self {
        let mut all = Self::default();
        for one in described {
            match one.service() {
                Some(service) if all.running.iter().any(|known| known.port == service.port) => {
                    // One server stands for those of several jobs, and must let the tests of each in.
                    for known in all.running.iter_mut().filter(|known| known.port == service.port) {
                        known.needs_password &= known.server != service.server
                            || (service.needs_password && known.password == service.password);
                    }
                }
                Some(service) if all.running.len() < MOST_SERVICES => all.running.push(service),
                _ if all.missing.len() < MOST_SERVICES
                    && all.missing.iter().all(|(image, _)| *image != one.image) =>
                {
                    all.missing.push((one.image, one.origin));
                }
                _ => {}
            }
        }
        all
    }

    /// From the nearest Compose file, and the addresses in the project's `.env`, which is what its code connects to.
    /// Else from the clients that it depends on, which by default look for a server on this machine.
    pub fn guessed(survey: &Survey, folder: &str, dependencies: &Dependencies) -> Self {
        let mut composed: Vec<Described> =
            compose::nearest(survey, folder).iter().filter_map(|one| one.described(survey)).collect();
        composed.retain(|one| Described::is_known_image(&one.image));
        let (file, values) = dotenv::values(survey, folder);
        let mut addressed: Vec<Described> =
            values.values().filter_map(|value| Described::of_url(value, &file)).take(MOST_SERVICES).collect();
        for one in &mut addressed {
            let server = |one: &Described| Server::named(parts_of(&one.image).0);
            if let Some(position) = composed.iter().position(|other| server(other) == server(one)) {
                let Described { image, scripts, origin, .. } = composed.remove(position);
                (one.image, one.scripts, one.origin) = (image, scripts, format!("{origin} and {file}"));
            }
        }
        let mut described = [addressed, composed].concat();
        if described.is_empty() {
            let declared =
                CLIENTS.into_iter().filter(|(client, _)| dependencies.declared.contains_key(*client));
            described.extend(declared.map(|(client, image)| Described {
                host: "localhost".to_owned(),
                image: image.to_owned(),
                origin: format!("the dependency on `{client}`"),
                ..Described::default()
            }));
        }
        Self { is_guessed: true, ..Self::needed(described) }
    }
}

impl Service {
    /// A new digest of the same tag is no other version.
    pub fn is_moved_in(&self, other: &Self) -> bool {
        (self.server, self.port) == (other.server, other.port)
            && parts_of(&self.image) != parts_of(&other.image)
    }

    pub fn is_as_asked(&self, version: &str) -> bool {
        let is_its_version =
            self.version.is_empty() || format!("{version}.").starts_with(&format!("{}.", self.version));
        is_its_version && !matches!(parts_of(&self.image).0, "mariadb" | "percona")
    }
}
