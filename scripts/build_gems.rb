# frozen_string_literal: true

# build_gems.rb FOLDER: writes a static gem source with the samples' own gems, and with the test runners that are
# installed on this machine.
require "fileutils"
require "rubygems/package"
require "tmpdir"
require "zlib"

RUNNERS = %w[diff-lcs minitest rake rspec rspec-core rspec-expectations rspec-mocks rspec-support].freeze
SOURCE = File.expand_path(ARGV.fetch(0))
OWN = File.expand_path("../samples/gems", __dir__)

# Packs what the block puts into the current folder.
# @return [Array(String, Gem::Version, String)] the gem's entry in the index
def publish(spec)
  Dir.mktmpdir do |folder|
    Dir.chdir(folder) do
      yield
      spec.files = Dir["**/*"].select { |path| File.file?(path) }
      Gem::Package.build(spec, true, false, "#{SOURCE}/gems/#{spec.file_name}")
    end
  end
  File.binwrite("#{SOURCE}/quick/Marshal.4.8/#{spec.spec_name}.rz", Zlib.deflate(Marshal.dump(spec)))
  [spec.name, spec.version, "ruby"]
end

# @return [Gem::Specification]
def specification(name, version)
  Gem::Specification.new(name, version) do |spec|
    spec.summary = name
    spec.authors = ["The #{name} project"]
    yield spec
  end
end

Gem::DefaultUserInteraction.ui = Gem::SilentUI.new
FileUtils.mkdir_p(["#{SOURCE}/gems", "#{SOURCE}/quick/Marshal.4.8"])

runners = RUNNERS.map do |name|
  installed = Gem::Specification.find_by_name(name)
  repacked = specification(name, installed.version) do |spec|
    spec.bindir = installed.bindir
    spec.executables = installed.executables.select { |program| File.exist?(installed.bin_file(program)) }
    installed.runtime_dependencies.each { |one| spec.add_dependency(one.name, *one.requirement.as_list) }
  end
  publish(repacked) { FileUtils.cp_r("#{installed.gem_dir}/.", ".") }
end

own = Dir["#{OWN}/*/*.rb"].map do |library|
  name = File.basename(File.dirname(library))
  extensions = Dir["ext/extconf.rb", base: "#{OWN}/#{name}"]
  brought = Dir["#{OWN}/#{name}/brings"].flat_map { |list| File.read(list).split }
  described = specification(name, File.basename(library, ".rb")) do |spec|
    spec.extensions = extensions
    brought.each { |other| spec.add_dependency(other, spec.version) }
  end
  publish(described) do
    FileUtils.cp_r("#{OWN}/#{name}/ext", ".") if extensions.any?
    FileUtils.mkdir("lib")
    FileUtils.cp(library, "lib/#{name}.rb")
  end
end

{ "specs" => runners + own, "prerelease_specs" => [] }.each do |index, entries|
  File.binwrite("#{SOURCE}/#{index}.4.8.gz", Zlib.gzip(Marshal.dump(entries)))
end
