# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # This process's file of calls.
    class Output
      FOLDER = ENV.fetch("TWINRUN_CALLS")
      # `step` keeps no more than this.
      MOST_BYTES = 17 << 20
      BATCH = 50
      MOST_CALLS = 1000
      MOST_EXTENSIONS = 1000
      MOST_EXTENDED_BYTES = 2 << 20

      # A forked process gets its own.
      def self.current
        @current&.pid == $$ ? @current : @current = new
      end

      attr_reader :pid

      def initialize
        @pid = $$
        @lock = Mutex.new
        @numbers = {}
        @bytes = 0
        @extensions = 0
        @test = nil
        # Not through `File`, which a test may have stubbed or faked.
        @file = IO.new(IO.sysopen("#{FOLDER}/#{@pid}-#{Random.new_seed}", "a"), "ab")
        @file.sync = true
      end

      def full?
        @bytes >= MOST_BYTES
      end

      # The line that says whether a place may go on past a batch. `harness/calls.md` has the rule.
      def extension(place, count)
        return "cut" if place.limit < BATCH || count >= MOST_CALLS

        @bytes < MOST_EXTENDED_BYTES && (@extensions += 1) <= MOST_EXTENSIONS ? "more" : "cut\tearly"
      end

      # @param fields [Array<String>] JSON
      def write(test, kind, *fields)
        @lock.synchronize do
          lines = test.equal?(@test) ? [] : [(@test = test).line]
          line = [kind, *fields.map { |field| shortened(field, lines) }].join("\t")
          @bytes += @file.write("#{lines.push(line).join("\n")}\n")
        end
      rescue ThreadError
        # A signal's handler may take no lock.
      end

      private

      def shortened(field, lines)
        return field if field.size <= 24

        lines << "value\t#{field}" unless @numbers.key?(field)
        "##{@numbers[field] ||= @numbers.size}"
      end
    end
  end
end
