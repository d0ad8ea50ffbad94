# shellcheck shell=bash
# Read by every step. A project's `.bundle/config` would outrank these, so Bundler looks for it elsewhere.
export BUNDLE_APP_CONFIG=/var/twinrun/bundler BUNDLE_PATH=/var/twinrun/gems BUNDLE_RETRY=1
export BUNDLE_IGNORE_MESSAGES=true BUNDLE_WITHOUT=production RUBYLIB=/opt/twinrun/ecosystem/boot

# shellcheck disable=SC2034
TOOLCHAIN_PACKAGE=ruby
toolchain_version() { ruby --disable-gems -e 'puts RUBY_VERSION'; }
toolchain_folders() { printf '%s\n' /opt/host/ruby-*; }

read_versions() {
  timeout 60 ruby -rbundler/setup -e 'Bundler.load.specs.each { |gem| puts "#{gem.name} #{gem.version}" }' \
    >/var/twinrun/step/gems 2>/dev/null && report_versions </var/twinrun/step/gems
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() { ruby -rbundler/setup -e 'puts Bundler.load.specs[ARGV[0]].first.full_gem_path' "$1"; }

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=("$BUNDLE_PATH" ~/.bundle/cache)
