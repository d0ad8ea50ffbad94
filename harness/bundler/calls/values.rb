# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # Asks about an object through Ruby's own methods, since any object may have replaced them.
    # rubocop:disable Style/CaseEquality
    module Values
      KERNEL = %i[class instance_variables instance_variable_get singleton_methods]
               .to_h { |name| [name, Kernel.instance_method(name)] }.freeze
      NAME = Module.instance_method(:name)
      ITEMS = Array.instance_method(:first)
      @is_own = {}.compare_by_identity

      class << self
        def ask(object, question, *arguments)
          KERNEL[question].bind(object).call(*arguments)
        end

        def name_of(type)
          NAME.bind(type).call.to_s
        end

        def module?(object)
          Module === object
        end

        def items_of(array)
          ITEMS.bind(array).call(Snapshot::MOST_VALUES)
        end

        def callee(receiver, name)
          "#{kind(receiver)}#{module?(receiver) || name == :new ? "." : "#"}#{name}"
        end

        def kind(object)
          name_of(module?(object) ? object : ask(object, :class))
        end

        def own?(type)
          @is_own.fetch(type) { @is_own[type] = !Source.at(Object.const_source_location(name_of(type))&.first).nil? }
        rescue NameError
          @is_own[type] = false
        end

        # The text of a value, such as a URL, a date or a decimal.
        def text_of(object, type)
          return unless value?(type) && ask(object, :singleton_methods).empty? && inert?(object, [])

          text = object.to_s
          text if String === text && !text.include?("#<")
        end

        private

        def value?(type)
          !(type < Enumerable) && %i[== to_s].none? { |name| Object <= type.instance_method(name).owner }
        end

        # Whether its methods can reach no stream, block or object of the repository's.
        def inert?(object, seen)
          case object
          when nil, true, false, Numeric, Symbol, String then true
          when Proc, Method, IO, Enumerator, Mutex, Thread then false
          when Module then !own?(object)
          else seen.any? { |one| one.equal?(object) } || ((seen << object).size < 50 && parts_inert?(object, seen))
          end
        end

        def parts_inert?(object, seen)
          parts = ask(object, :instance_variables).map { |name| ask(object, :instance_variable_get, name) }
          parts += items_of(object) if Array === object
          parts += Hash.instance_method(:values).bind(object).call if Hash === object
          !own?(ask(object, :class)) && parts.all? { |part| inert?(part, seen) }
        end
      end
    end
    # rubocop:enable Style/CaseEquality
  end
end
