# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # What a file's bytecode calls on each line, and what becomes of each result. Every Ruby method returns something,
    # and a result that the code drops may change freely.
    class Sends
      FORMAT = "YARVInstructionSequence/SimpleDataFormat"
      IGNORES_ITS_BLOCK = /each|times|tap|upto|downto|step|loop|configure/.freeze
      # The weakest first.
      FATES = %i[dropped returned used].freeze

      # @return [Hash{Integer => Integer}] each method's last line, by its first
      attr_reader :ends
      # @return [Hash{Integer => Symbol}] what each block is given to, by its first line
      attr_reader :takers

      def initialize(code, of_tests)
        @of_tests = of_tests
        @fates = Hash.new { |lines, line| lines[line] = {} }
        @ends = {}
        @takers = {}
        read(code, :dropped)
      end

      # @return [:dropped, :returned, :used, nil] nil if the line has no such call
      def fate(line, name)
        @fates[line][name]
      end

      private

      # @param last [Symbol] the fate of what the code ends with
      def read(code, last)
        details, first_line, type, handlers, body = code.values_at(4, 8, 9, 12, 13)
        @ends[first_line] = details[:code_location][2] if type == :method
        last = :returned if type == :method
        handlers.each { |_, handler| read(handler, last) if handler && handler[9] != :block }
        read_body(body, first_line, last)
      end

      def read_body(body, line, last)
        body.each_with_index do |instruction, index|
          case instruction
          when Integer then line = instruction
          when Array then read_instruction(instruction, line) { fate_after(body, index, last) }
          end
        end
      end

      def read_instruction(instruction, line)
        name = instruction.grep(Hash).first&.[](:mid)
        fate = name ? yield : :dropped
        add(line, name, fate) if name
        instruction.grep(Array).each { |inner| read_inner(inner, name, fate) if inner.first == FORMAT }
      end

      def add(line, name, fate)
        @fates[line][name] = [fate, @fates[line][name] || fate].max_by { |one| FATES.index(one) }
      end

      def read_inner(code, taker, fate)
        @takers[code[8]] = taker if taker
        fate = :dropped if @of_tests || IGNORES_ITS_BLOCK.match?(taker.to_s)
        read(code, %i[let subject].include?(taker) ? :used : fate)
      end

      def fate_after(body, index, last)
        20.times do
          operation, operand = body[index += 1].is_a?(Array) ? body[index] : :nop
          return :dropped if operation == :pop
          return last if operation == :leave
          return :used unless %i[nop jump].include?(operation)

          index = body.index(operand) if operation == :jump
        end
        :used
      end
    end
  end
end
