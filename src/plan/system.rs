//! The libraries and programs that a job has from its runner or from `apt-get`, as conda-forge's packages.

use std::collections::BTreeSet;

use crate::ecosystem::Dependencies;
use crate::text::pattern;

struct Known {
    /// conda-forge's name.
    package: &'static str,
    /// The program or library by which an image is seen to have it already.
    sign: &'static str,
    /// Debian's and Ubuntu's names, without a version at their end.
    apt: &'static str,
    /// The packages that are built against it. GitHub's runners have it, so no job says so.
    needed_by: &'static str,
}

const fn known(
    package: &'static str,
    sign: &'static str,
    apt: &'static str,
    needed_by: &'static str,
) -> Known {
    Known { package, sign, apt, needed_by }
}

#[rustfmt::skip]
const KNOWN: [Known; 24] = [
    known("mysql-devel", "mysql_config", "libmysqlclient-dev default-libmysqlclient-dev libmariadb-dev libmariadb-dev-compat", "mysqlclient mysql2"),
    known("libpq", "pg_config", "libpq-dev libpq", "psycopg2 psycopg-c psycopg pq-sys"),
    known("libcurl", "curl-config", "libcurl4-openssl-dev libcurl4-gnutls-dev libcurl4-nss-dev", ""),
    known("libsqlite", "libsqlite3.so", "libsqlite3-dev", ""),
    known("openldap", "libldap.so", "libldap2-dev libldap-dev", ""),
    known("cyrus-sasl", "libsasl2.so", "libsasl2-dev", ""),
    known("krb5", "krb5-config", "libkrb5-dev", ""),
    known("unixodbc", "libodbc.so", "unixodbc-dev unixodbc", "pyodbc"),
    known("libmagic", "libmagic.so.1", "libmagic libmagic-dev", "python-magic"),
    known("libsndfile", "libsndfile.so.1", "libsndfile libsndfile1-dev", ""),
    known("libvips", "libvips.so.42", "libvips libvips-dev libvips-tools", ""),
    known("cairo", "libcairo.so.2", "libcairo libcairo2-dev", ""),
    known("pango", "libpango-1.0.so.0", "libpango libpangoft2 libpangocairo libpango1.0-dev", ""),
    known("geos", "geos-config", "libgeos-dev", ""),
    known("libgdal-core", "gdal-config", "gdal-bin libgdal-dev", ""),
    known("gettext", "msgfmt", "gettext", ""),
    known("graphviz", "dot", "graphviz graphviz-dev libgraphviz-dev", ""),
    known("ffmpeg", "ffmpeg", "ffmpeg", ""),
    known("imagemagick", "convert", "imagemagick libmagickwand-dev", ""),
    known("ghostscript", "gs", "ghostscript", ""),
    known("poppler", "pdftotext", "poppler-utils", ""),
    known("tesseract", "tesseract", "tesseract-ocr", ""),
    known("pandoc", "pandoc", "pandoc", ""),
    known("libprotobuf", "protoc", "protobuf-compiler", ""),
];

/// What a command installs with `apt-get` or `dpkg`.
pub fn installed_by(command: &str) -> impl Iterator<Item = &str> {
    let listed =
        pattern!(r"^(?:sudo (?:-\w+ |\w+=\S+ )*)?apt(?:-get)? (?:-\S+ )*install (.*)").captures(command);
    let listed = listed.and_then(|found| found.get(1)).map_or("", |words| words.as_str());
    let from_a_file =
        pattern!(r"^(?:sudo )?dpkg (?:-i|--install) (?:\S*/)?([a-z]+)\S*\.deb$").captures(command);
    let from_a_file = from_a_file.and_then(|found| found.get(1)).map(|name| name.as_str());
    listed.split(' ').filter(|word| word.starts_with(char::is_alphabetic)).chain(from_a_file)
}

/// Each as `PACKAGE?SIGN` or `PACKAGE=VERSION`, for `harness/common/provide`.
pub fn wanted(by_apt: &BTreeSet<String>, dependencies: Option<&Dependencies>) -> Vec<String> {
    let is_installed = |name: &str| {
        by_apt.iter().any(|given| pattern!(r"[-.\d]+(t64)?$|=.*").replace(given, "") == name || given == name)
    };
    let is_declared = |name: &str| dependencies.is_some_and(|all| all.declared.contains_key(name));
    let is_wanted = |one: &&Known| {
        one.apt.split(' ').any(is_installed) || one.needed_by.split_whitespace().any(is_declared)
    };
    // It may be newer than the server.
    let client =
        by_apt.iter().filter_map(|name| name.strip_prefix("postgresql-client-")?.parse::<u8>().ok()).max();
    let libraries =
        KNOWN.iter().filter(is_wanted).map(|Known { package, sign, .. }| format!("{package}?{sign}"));
    libraries.chain(client.map(|version| format!("postgresql={version}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_come_from_apt_commands_and_from_packages_that_are_built_against_them() {
        for (command, declared, expected) in [
            ("sudo apt-get install -y libcurl4-openssl-dev libssl-dev", "", "libcurl?curl-config"),
            (
                "sudo -E apt -qq install --no-install-recommends libmagic1t64 gettext=0.21",
                "",
                "libmagic?libmagic.so.1 gettext?msgfmt",
            ),
            ("apt-get install libpango-1.0-0 libvips42", "", "libvips?libvips.so.42 pango?libpango-1.0.so.0"),
            ("sudo apt-get remove ffmpeg", "mysqlclient", "mysql-devel?mysql_config"),
            ("sudo apt-get install -y postgresql-client-18", "", "postgresql=18"),
            ("sudo dpkg -i /tmp/pandoc-2.17-1-amd64.deb", "", "pandoc?pandoc"),
            ("pip install ffmpeg", "psycopg2-binary", ""),
            ("sudo apt-get install $(evil) ffmpeg;x", "", ""),
        ] {
            let dependencies = Dependencies {
                declared: [(declared.to_owned(), BTreeSet::new())].into(),
                ..Dependencies::default()
            };
            let by_apt = installed_by(command).map(str::to_owned).collect();
            assert_eq!(wanted(&by_apt, Some(&dependencies)).join(" "), expected, "{command}");
        }
    }
}
