.PHONY: test-js lint-js

# The npm package's own tests. Those that pack and install it are in this folder.
test-js: js/node_modules/.installed-lock.json
	npm test --prefix js

lint-js: js/node_modules/.installed-lock.json
	npm run lint --prefix js
	cd js && npx biome check --error-on-warnings --config-path=. \
		../examples/round_trip ../tests/javascript ../benchmarks/javascript.mjs

js/node_modules/.installed-lock.json: js/package-lock.json
	npm ci --prefix js --no-audit --no-fund
	cp $< $@
