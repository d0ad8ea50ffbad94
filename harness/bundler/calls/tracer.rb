# frozen_string_literal: true

require_relative "call"

module TwinrunHarness
  module Calls
    # Keeps an entry for each traced frame of a fiber: a Call, a Place that has reached its limit, or nil.
    # A gem's frames above such a call repeat its place, which spares a look at their callers.
    module Tracer
      # The frames of a trace point's block and of this module, and the method that has just started.
      OWN_FRAMES = 4

      class << self
        def in_gem(event, gem)
          stack = Thread.current[:twinrun_stack] ||= []
          return stack.pop&.finish(event) if event.event == :return

          stack << (stack.last&.inside || gem_call(event, gem))
        end

        def in_own(event, source)
          stack = Thread.current[:twinrun_stack] ||= []
          case event.event
          when :call then stack << own_call(event, source)
          when :b_call then stack << (stack.last && callback(event, source, stack.last.inside))
          else stack.pop&.finish(event)
          end
        end

        private

        def gem_call(event, gem)
          from = caller_locations(OWN_FRAMES, 1).first
          source = Source.at(from&.path) or return
          name = Call.name_of(event)
          # Else Ruby made the call for it, as it does of `to_s` or `hash`.
          return unless source.sends.fate(from.lineno, name)

          place = source.place(:call, from.lineno, name, gem) { Values.callee(event.self, name) }
          Tests.current.records?(place) ? Call.new(place, event, caller_locations(OWN_FRAMES, 8), name) : place
        rescue StandardError
          nil
        end

        def own_call(event, source)
          return if source.of_tests? || %i[initialize hash inspect].include?(name = event.callee_id)

          place = source.place(:own, event.lineno, name) { Values.callee(event.self, name) }
          OwnCall.new(place, event, caller_locations(OWN_FRAMES, 8), name) if Tests.current.records?(place)
        rescue StandardError
          nil
        end

        # The block that is written at a call into a gem, while that call runs.
        def callback(event, source, outer)
          return unless outer && source.sends.takers[event.lineno] == outer.name && !event.parameters.empty?

          place = source.place(:callback, event.lineno, outer.name, outer.gem) { outer.callee }
          Call.handed(place, event) if Tests.current.records?(place)
          nil
        rescue StandardError
          nil
        end
      end
    end
  end
end
