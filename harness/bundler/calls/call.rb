# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # A call into a gem that has not ended.
    class Call
      RETURNS_TO_NOBODY = /\A(test_.*|setup|teardown|initialize)\z/.freeze

      class << self
        def name_of(event)
          case event.callee_id
          when :initialize then :new
          when :method_missing then arguments_of(event).dig(0, 1)
          else event.callee_id
          end
        end

        def handed(place, event)
          handed = Json.list(arguments_of(event).map { |_, value| Snapshot.take(value) })
          Output.current.write(Tests.current, "call", place.json, "[]", handed, "")
        end

        # @return [Array<Array(Symbol, Object)>] each with its kind of parameter
        def arguments_of(event)
          named = event.parameters.select { |kind, name| kind != :block && name&.match?(/\A[[:alpha:]_]/) }
          scope = event.binding unless named.empty?
          named.flat_map { |kind, name| entries_for(kind, name, scope.local_variable_get(name)) }
        end

        def entries_for(kind, name, value)
          return Values.items_of(value).map { |item| [:req, item] } if kind == :rest

          [[kind, %i[key keyreq].include?(kind) ? { name => value } : value]]
        end
      end

      def initialize(place, event, callers, name)
        @place = place
        @test = Tests.current
        @is_used = name != :new && used?(callers, name)
        @earlier_error = Thread.current[:twinrun_error]
        take_arguments(event)
      end

      def inside
        @place
      end

      def finish(event)
        Output.current.write(@test, "call", @place.json, Json.list(@before), outcome(event), arguments_after)
      rescue StandardError
        nil
      end

      private

      def take_arguments(event)
        @arguments = Call.arguments_of(event)
        @before = @arguments.map { |_, value| Snapshot.take(value) }
      end

      # An optional parameter may hold the gem's own default, which is no business of the caller's.
      def arguments_after
        after = @arguments.map { |kind, value| kind == :req ? Snapshot.take(value) : Json::CUT }
        after.zip(@before).all? { |now, before| now == Json::CUT || now == before } ? "" : Json.list(after)
      end

      # Follows the result up through the methods that end with it. A gem may want what the repository returns.
      def used?(callers, name)
        within = nil
        callers.each do |from|
          next if from.base_label == within

          fate = Source.at(from.path)&.sends&.fate(from.lineno, name)
          return fate != :dropped unless fate == :returned
          return false if RETURNS_TO_NOBODY.match?(within = from.base_label)

          name = within.to_sym
        end
        true
      end

      # A method that an exception ends seems to return nil, from the line that the backtrace has for it.
      def outcome(event)
        error = Thread.current[:twinrun_error]
        if nil.equal?(event.return_value) && !error.equal?(@earlier_error)
          return passes_through?(error, event) ? Snapshot.error(error, "throws") : nil_or_error
        end

        @is_used ? Snapshot.take(event.return_value) : "null"
      end

      # An `ensure` hides which it was, and another version may have none.
      def nil_or_error
        Json::CUT
      end

      def passes_through?(error, event)
        frames = Exception.instance_method(:backtrace_locations).bind(error).call || []
        frames.any? { |frame| frame.lineno == event.lineno && frame.path == event.path } &&
          !Source.text_of(event.path).lines[event.lineno - 1].to_s.match?(/\b(return|rescue|def)\b/)
      end
    end

    # A call of the repository's method. With its receiver among the arguments, its calls pair up however often a gem
    # makes them.
    class OwnCall < Call
      def inside; end

      private

      def nil_or_error
        "null"
      end

      # They serve only to pair calls, so a glance is enough.
      def take_arguments(event)
        @arguments = []
        values = Call.arguments_of(event).map(&:last)
        values.unshift(event.self) unless Values.module?(event.self)
        @before = values.map { |value| Snapshot.take(value, Snapshot::MOST_VALUES / 8) }
      end
    end
  end
end
