# frozen_string_literal: true

require_relative "calls/json"
require_relative "calls/output"
require_relative "calls/snapshot"
require_relative "calls/source"
require_relative "calls/tests"
require_relative "calls/tracer"
require_relative "calls/values"

module TwinrunHarness
  # Records calls with trace points on single methods, so that all other code runs at its usual speed.
  module Calls
    # Runners, assertions and mocks.
    LEFT_OUT = /\A((rspec|minitest|shoulda|simplecov)(-.*)?|test-unit|mocha|rake|bundler|bootsnap|zeitwerk)\z/.freeze
    # Ruby calls these for a call of another name.
    STAND_INS = %w[initialize method_missing].freeze

    class << self
      def watch
        Tests.watch
        Source.words
        TracePoint.trace(:raise) { |event| Thread.current[:twinrun_error] = event.raised_exception }
        TracePoint.trace(:script_compiled) do |compiled|
          code = compiled.instruction_sequence
          gem = code.path[%r{.*/gems/([^/]+?)-(\d[^/]*|\h{12})/}, 1]
          if gem then watch_gem(code, gem) unless LEFT_OUT.match?(gem)
          elsif !compiled.eval_script then watch_own(code)
          end
        end
      end

      private

      def watch_own(code)
        source = Source.add(code) or return
        TracePoint.new(:call, :return, :b_call, :b_return) { |event| Tracer.in_own(event, source) }.enable(target: code)
      rescue ArgumentError
        # The file defines no method and no block.
      end

      # Only the methods whose names are in the repository's source.
      def watch_gem(code, gem)
        code.each_child do |child|
          name = child.label
          next watch_gem(child, gem) if name.start_with?("<", "block ", "singleton class", "rescue in", "ensure in")
          next unless STAND_INS.include?(name) || Source.may_call?(name)

          TracePoint.new(:call, :return) { |event| Tracer.in_gem(event, gem) }.enable(target: child)
        end
      end
    end
  end
end
