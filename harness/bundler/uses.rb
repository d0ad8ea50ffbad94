# frozen_string_literal: true

require_relative "idle"

module TwinrunHarness
  # Tells on whose behalf this process loaded each upgraded gem, and how many tests called into it.
  module Uses
    PACKAGES = Report::PACKAGES.scan(/"([^"]+)"/).flatten.freeze
    RUNNER = /\A(rspec(-core|-expectations|-mocks|-support)?|minitest|rake|bundler)\z/.freeze
    # The second is for a file that Bootsnap compiled.
    TOP_OF_FILE = ["<top (required)>", "<main>"].freeze
    @called = {}
    @ran = {}
    @callers = Hash.new(0)

    class << self
      # Only the gems' own methods are traced, so all else runs at its usual speed.
      def watch
        TracePoint.trace(:script_compiled) do |compiled|
          code = compiled.instruction_sequence
          folder, name = code.path.match(%r{(.*/gems/([^/]+?)-\d[^/]*/)})&.captures
          watch_file(code, name, folder) if PACKAGES.include?(name)
        end
        at_exit { report }
      end

      # What was called while the tests loaded is no test's.
      def tests_start
        @called.clear
      end

      def test_ended
        @called.keys.each { |name| @callers[name] += 1 } # rubocop:disable Style/HashEachMethods -- a thread may add one
        @called.clear
      end

      # @return [Array<String>] the paths that a file requires
      def required_in(file)
        text_of(file).scan(%r{^[^#\n]*\b(?:require[ (]+|autoload[ (]+\S+ +)["']([\w./-]+)["']}).flatten
      end

      private

      def watch_file(code, name, folder)
        TracePoint.new(:call, :b_call) do
          @called[name] = true
          @ran[name] ||= !loading?(folder)
        end.enable(target: code)
      rescue ArgumentError
        # The file has no method and no block.
      end

      # What a gem runs to set itself up is not for the repository.
      def loading?(folder)
        caller_locations.any? { |frame| TOP_OF_FILE.include?(frame.label) && frame.path.start_with?(folder) }
      end

      def text_of(file)
        File.binread(file, 1 << 20).to_s
      rescue SystemCallError
        ""
      end

      def report
        loaded = Gem.loaded_specs.select { |_, gem| loaded?(gem) }
        Gem.loaded_specs.slice(*PACKAGES).each do |name, gem|
          loaded.slice(name, *parts_of(gem)).each_value { |one| TwinrunHarness.note("use", name, use_of(one, loaded)) }
          TwinrunHarness.note("callers", name, @callers[name]) if @callers[name].positive?
        end
      rescue StandardError
        # Watching must never be why a process fails.
      end

      # A gem with next to no code stands for those that are released with it.
      def parts_of(gem)
        return [] if gem.full_require_paths.sum { |folder| Dir["#{folder}/**/*.rb"].size } > 2

        needs = Gem.loaded_specs.slice(*gem.runtime_dependencies.map(&:name))
        needs.select { |_, one| one.version.segments.first(2) == gem.version.segments.first(2) }.keys
      end

      # A gemspec that is read from source may load a version file, whoever uses the gem.
      def loaded?(gem)
        folders = gem.full_require_paths.map { |folder| "#{folder}/" }
        $LOADED_FEATURES.any? { |file| file.start_with?(*folders) && !file.end_with?("/version.rb") }
      end

      def use_of(gem, loaded)
        return "program" if gem.executables.include?(File.basename($0)) || gem.name == "rspec-core"

        needing = loaded.values.select { |one| needs?(one, gem) }
        return "runner" unless needing.empty? || for_code(loaded).include?(gem.name)

        idle?(gem, needing) ? "idle" : "code"
      end

      def needs?(one, other)
        one.runtime_dependencies.map(&:name).include?(other.name)
      end

      # Another gem may use its constants.
      def idle?(gem, needing)
        return false if @ran[gem.name] || !PACKAGES.include?(gem.name)

        all_own?(needing) && Idle.new(gem).only_called_by?(own_files.map { |file| text_of(file) }) && !for_effect?(gem)
      rescue StandardError
        false
      end

      def all_own?(gems)
        gems.all? { |gem| "#{gem.full_gem_path}/".start_with?("/work/") }
      end

      # A loaded file requires it, and no file names it.
      def for_effect?(gem)
        own_files.flat_map { |file| required_in(file) }.any? { |path| gem.contains_requirable_file?(path) } &&
          !Idle.new(gem).named_in?(Dir["/work/**/*.{rb,rake,erb}"].grep_v(%r{/vendor/}).map { |file| text_of(file) })
      end

      # The loaded gems that the project's loaded files lead to.
      def for_code(loaded)
        names = named_by(own_files, loaded)
        names.each do |name|
          needs = loaded[name]&.runtime_dependencies unless RUNNER.match?(name)
          names.concat((needs || []).map(&:name) - names)
        end
      end

      def named_by(files, loaded)
        required = files.flat_map { |file| required_in(file) }.uniq
        names = loaded.select { |_, gem| required.any? { |path| gem.contains_requirable_file?(path) } }.keys
        requires_all?(files) ? names | ::Bundler.definition.dependencies.map(&:name) : names
      end

      def requires_all?(files)
        defined?(::Bundler) && files.any? { |file| text_of(file).match?(/^[^#\n]*Bundler\.require/) }
      end

      # RSpec loads its files without `require`, and so does Ruby its main script.
      def own_files
        specs = defined?(::RSpec.configuration) ? ::RSpec.configuration.loaded_spec_files.to_a : []
        [*$LOADED_FEATURES, *specs, File.expand_path($0, Report::START_FOLDER)].grep(%r{\A/work/})
      end
    end
  end
end
