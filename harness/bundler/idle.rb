# frozen_string_literal: true

module TwinrunHarness
  # Tells whether the repository could have used a gem without running any of its methods.
  class Idle
    STUBBING = /\b(allow|expect|(instance|class)_double|stubs?|expects)\b/.freeze

    def initialize(gem)
      @gem = gem
      @folder = "#{gem.full_gem_path}/"
    end

    # Its constants are named only to call methods that would have been seen, or not at all.
    # @param texts [Array<String>] those of the repository's loaded files
    def only_called_by?(texts)
      mentions_in(code_in(texts)).all? do |constant, method|
        method && @gem.extensions.empty? && traced?(constant, method)
      end
    end

    # @param texts [Array<String>]
    def named_in?(texts)
      !mentions_in(texts.join("\n")).empty?
    end

    private

    def mentions_in(code)
      names = top_constants
      names.empty? ? [] : code.scan(/(?<![\w.])((?:#{names.join("|")})\b(?:::[A-Z]\w*)*)(?:\.(\w+[?!]?))?/)
    end

    def top_constants
      Object.constants.select { |name| Object.const_source_location(name)&.first&.start_with?(@folder) }
    end

    def code_in(texts)
      texts.flat_map(&:lines).grep_v(/\A\s*#/).grep_v(STUBBING).join
    end

    def traced?(constant, method)
      holder = constant.split("::").reduce(Object) do |outer, name|
        # It was never loaded.
        return true if outer.autoload?(name)

        outer.const_get(name)
      end
      target = method == "new" ? holder.instance_method(:initialize) : holder.method(method)
      code = RubyVM::InstructionSequence.of(target)
      !code.nil? && code.path.start_with?(@folder) && !code.label.start_with?("block ")
    end
  end
end
