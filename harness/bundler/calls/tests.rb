# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # Which test is running, and how often each place has run in it.
    class Tests
      RUNNERS = %w[Minitest::Test RSpec::Core::Example].freeze

      class << self
        # A thread that a test starts belongs to the latest one.
        def current
          Thread.current.thread_variable_get(:twinrun_test) || (@latest ||= new("", "", "no"))
        end

        def watch
          waiting = RUNNERS.dup
          definitions = TracePoint.trace(:end) do |definition|
            next unless definition.self.method_defined?(:run, false) && waiting.delete(Values.name_of(definition.self))

            run = definition.self.instance_method(:run)
            TracePoint.new(:call, :return) { |event| switch(event) }.enable(target: run)
            definitions.disable if waiting.empty?
          end
        end

        private

        def switch(event)
          @latest = (new(*identify(event.self), "test") if event.event == :call)
          Thread.current.thread_variable_set(:twinrun_test, @latest)
        rescue StandardError
          @latest = nil
        end

        # As the reports name them.
        def identify(test)
          if defined?(::RSpec::Core::Example) && ::RSpec::Core::Example === test # rubocop:disable Style/CaseEquality
            return [test.metadata[:rerun_file_path] || test.file_path, test.full_description]
          end

          name = test.instance_variable_get(:@NAME).to_s
          file, = test.class.instance_method(name).source_location
          [file, "#{test.class.name}##{name.sub(/\Atest_\d{4}_/, "")}"]
        end
      end

      attr_reader :line

      def initialize(file, name, alone)
        file = File.expand_path(file, Report::START_FOLDER).delete_prefix("/work/") unless file.empty?
        fields = [file, name].map { |field| field.dup.force_encoding(Encoding::UTF_8).scrub.tr("\t\n", "  ") }
        @line = ["test", *fields, alone].join("\t")
        @counts = Hash.new(0).compare_by_identity
      end

      def records?(place)
        count = @counts[place] or return false
        if count.positive? && (count % place.limit).zero?
          Output.current.write(self, answer = Output.current.extension(place, count))
          return @counts[place] = false unless answer == "more"
        end
        @counts[place] = count + 1
        !Output.current.full?
      end
    end
  end
end
