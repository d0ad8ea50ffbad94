# frozen_string_literal: true

require_relative "sends"

module TwinrunHarness
  module Calls
    # On a stack it stands for a call that is not recorded.
    Place = Struct.new(:json, :limit, :name, :gem, :callee) do
      def inside
        self
      end

      def finish(_event); end
    end

    # A loaded file of the repository.
    class Source
      OF_TESTS = %r{(\A|/)(spec|test|features)/|_(spec|test)\.rb\z}.freeze
      @by_path = {}

      class << self
        # @return [Source, nil] nil for a file that is not the repository's
        def add(code)
          path = code.absolute_path.to_s
          return unless path.start_with?("/work/") && path.end_with?(".rb") && !path.include?("/vendor/")

          Output.current.write(Tests.current, "site", Json.map("file" => Json.quote(path.delete_prefix("/work/"))))
          @by_path[code.path] = new(path, code)
        end

        def at(path)
          @by_path[path]
        end

        def may_call?(name)
          !name.match?(/\A\w/) || words.key?(name.chomp("=").b)
        end

        # Of all the repository's Ruby files, since a gem loads before them.
        def words
          @words ||= Dir.glob("/work/**/*.rb").grep_v(%r{/(vendor|node_modules)/}).each_with_object({}) do |path, all|
            text_of(path).scan(/@?\w+[?!]?/) { |word| all[word] = true }
          end
        end

        def text_of(path)
          IO.new(IO.sysopen(path), "rb").then { |file| file.read.tap { file.close } }
        rescue SystemCallError
          ""
        end
      end

      def initialize(path, code)
        @path = path.delete_prefix("/work/")
        @code = code
        @of_tests = OF_TESTS.match?(@path)
        @places = Hash.new { |kinds, kind| kinds[kind] = Hash.new { |lines, line| lines[line] = {} } }
      end

      def of_tests?
        @of_tests
      end

      def sends
        @sends ||= Sends.new(@code.to_a, of_tests?)
      end

      def line(number)
        (@lines ||= Source.text_of("/work/#{@path}").lines)[number - 1].to_s.strip
      end

      # The block gives the callee, when the place is new.
      def place(kind, number, name, gem = "")
        @places[kind][number][name] ||= begin
          texts = { "kind" => kind.to_s, "file" => @path, "name" => name.to_s, "package" => gem, "callee" => yield }
          others = { "line" => number, "mark" => mark(kind, number), "has_receiver" => name != :new }
          json = Json.map(texts.transform_values { |text| Json.quote(text) }.merge(others))
          Place.new(json, kind == :own ? 10 : Output::BATCH, name, gem, texts["callee"])
        end
      end

      private

      def mark(kind, first)
        last = (sends.ends[first] if kind == :own) || first
        Json.digest((first..last).map { |number| line(number) }.join)
      end
    end
  end
end
