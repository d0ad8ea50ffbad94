# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # One value, as JSON.
    class Snapshot
      MOST_VALUES = 400
      DEEPEST = 6

      def self.take(value, room = MOST_VALUES)
        new(room).of(value, 0)
      end

      def self.error(error, tag)
        type = Values.ask(error, :class)
        family = (type.ancestors.grep(Class) - Object.ancestors).map { |one| Json.quote(Values.name_of(one)) } - ['""']
        message = Json.quote(message_of(error, type)[0, Json::LONGEST_TEXT])
        Json.tagged(tag, "class" => family.first, "family" => Json.list(family), "message" => message)
      end

      # That of a NameError would inspect its receiver.
      def self.message_of(error, type)
        type <= NameError ? "" : Exception.instance_method(:to_s).bind(error).call
      end

      def initialize(room)
        @room = room
      end

      def of(value, depth)
        (@room -= 1).negative? || depth > DEEPEST ? Json::CUT : scalar(value) || compound(value, depth + 1)
      rescue StandardError
        Json::CUT
      end

      private

      def scalar(value)
        case value
        when nil then "null"
        when true, false then value.to_s
        when Integer, Float then Json.number(value)
        when String then Json.text(value)
        when Symbol then Json.typed("symbol", Json.quote(value.to_s))
        when Time then Json.typed("time", Json.quote(Time.instance_method(:strftime).bind(value).call("%FT%T.%N%:z")))
        end
      end

      def compound(value, depth)
        case value
        when Array then list(value, depth)
        when Hash then hash_of(Hash.instance_method(:to_a).bind(value).call, depth)
        when Exception then Snapshot.error(value, "error")
        when Range then Json.typed(value.exclude_end? ? "open range" : "range", list([value.begin, value.end], depth))
        when Proc, Method, Enumerator, IO, Module then Json.tagged("opaque", "type" => Json.quote(Values.kind(value)))
        else object(value, Values.ask(value, :class), depth)
        end
      end

      def list(array, depth)
        start = Json.list(Values.items_of(array).map { |item| of(item, depth) })
        length = Array.instance_method(:size).bind(array).call
        length <= MOST_VALUES ? start : Json.typed("list", Json.map("length" => length, "start" => start))
      end

      # A key that holds an object would bring the object's class into the comparison.
      def hash_of(pairs, depth)
        return Json.typed("map", Json.map("length" => pairs.size)) if pairs.size > MOST_VALUES

        named = pairs.to_h { |key, value| [key_of(key), value] } # rubocop:disable Style/HashTransformKeys -- hashing a key runs its code
        return Json::CUT if named.size < pairs.size || named.keys.any?(/"\$":"object"/)

        Json.map(entries(named.sort_by(&:first), depth))
      end

      def key_of(key)
        case key
        when String then String.new(key)
        when Symbol then key.inspect
        else Snapshot.take(key, 20)
        end
      end

      def object(value, type, depth)
        name = Values.name_of(type)
        return Json.map(entries(own_fields(value, type), depth)) if Values.own?(type)
        return Json.typed("set", hash_of(value.to_a.product([true]), depth)) if name == "Set"
        return Json.typed("buffer", Json.text(value.string)) if name == "StringIO"

        Json.object(name, Values.text_of(value, type))
      end

      def entries(pairs, depth)
        pairs.to_h.transform_values { |value| of(value, depth) }
      end

      # A variable that the repository never names is that of a gem's base class.
      def own_fields(value, type)
        names = Values.ask(value, :instance_variables).map(&:to_s).sort.select { |name| Source.words.key?(name) }
        members = type < Struct ? Struct.instance_method(:to_h).bind(value).call.transform_keys(&:to_s).to_a : []
        members + names.map { |name| [name, Values.ask(value, :instance_variable_get, name)] }
      end
    end
  end
end
